#!/usr/bin/env bash
# Runs the commands of docs/guides/serve.md that need Python or curl.
set -euo pipefail

python=$(.ci/venv example)
PATH=$(dirname "$TOOLFARE"):$(dirname "$python"):$PATH
work=$PWD/target/serve-manual
rm -rf "$work" && mkdir -p "$work" && cp -r examples "$work"
# shellcheck disable=SC2016 # The backticks are Markdown's.
commands=$(sed -n '/^```sh ci$/,/^```$/{/^```/!p}' docs/guides/serve.md)

cd "$work"
trap 'kill ${!-} 2>/dev/null || true' EXIT
eval "$commands"
grep --quiet '"kind": "serve"' toolfare-out/result.json
