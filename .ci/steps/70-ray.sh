#!/usr/bin/env bash
# Submits the Ray job to a real local cluster. Ray listens on every interface and looks for cloud
# metadata, so it runs in namespaces of its own, with loopback alone; all of it ends with them.
set -euo pipefail

PATH=$PATH:/usr/sbin
.ci/tool ip >/dev/null
python=$(.ci/venv ray)
"$(.ci/venv sdks)" -m mypy --python-executable "$python" examples/ray
PATH=$(dirname "$TOOLFARE"):$(dirname "$python"):$PATH
timeout 600 unshare --map-root-user --net --uts --pid --fork --kill-child --mount-proc bash .ci/ray/cluster.sh
