#!/usr/bin/env bash
# Checks the gate's verdict on changes to the example agent, the action's steps, and docs/guides/gate.md.
set -euo pipefail

python=$(.ci/venv sdks)
"$python" -m unittest discover --start-directory .ci/gate

PATH=$(dirname "$TOOLFARE"):$(dirname "$python"):$PATH
work=$PWD/target/gate-manual
rm -rf "$work" && mkdir -p "$work" && cp -r examples "$work"
# shellcheck disable=SC2016 # The backticks are Markdown's.
commands=$(sed -n '/^```sh ci$/,/^```$/{/^```/!p}' docs/guides/gate.md)
cd "$work"
unset GITHUB_STEP_SUMMARY
eval "$commands"
grep --quiet '"passed": true' toolfare-out/comparison.json
