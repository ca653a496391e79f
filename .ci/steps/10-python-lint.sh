#!/usr/bin/env bash
# Lints all of the project's Python, and checks the types of all but its tests.
set -euo pipefail

python=$(.ci/venv sdks)
mapfile -t files < <(git ls-files '*.py')
"$python" -m ruff check "${files[@]}"
"$python" -m ruff format --check "${files[@]}"
"$python" -m mypy --python-executable "$(.ci/venv pytest)" python
"$python" -m mypy examples/on-call
"$python" -m mypy examples/support-agent .ci/sdks/servers.py bench .ci/prices mock-providers/src/prices/data
