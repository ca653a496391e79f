#!/usr/bin/env bash
# Lints the project's workflows, with the action that they use, and the workflow that `init` writes.
set -euo pipefail

actionlint=$(.ci/tool actionlint)
PATH=$(dirname "$actionlint"):$PATH

actionlint .github/workflows/*.yml

work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
mkdir "$work/.git"
cp -r examples/support-agent/traces "$work"
cd "$work"
"$TOOLFARE" init -- python "my agent.py"
actionlint .github/workflows/toolfare.yml
