#!/usr/bin/env bash
# Runs the recording commands of docs/guides/recording.md as a reader would, with `serve` standing in for OpenAI.
set -euo pipefail

python=$(.ci/venv example)
root=$PWD
work=$(mktemp -d)
cp -r examples "$work"
cd "$work"

exec 3< <(exec "$TOOLFARE" serve examples/support-agent --set provider.latency=none --out stand-in)
trap 'kill "$stand_in"; wait "$stand_in"; rm -r "$work"' EXIT
stand_in=$!
read -r url <&3

# shellcheck disable=SC2016 # The backticks are Markdown's.
sed -n '/^```sh ci$/,/^```$/{/^```/!p}' "$root/docs/guides/recording.md" |
  sed "s|https://api.openai.com|$url|" >guide.sh
PATH=$(dirname "$TOOLFARE"):$(dirname "$python"):$PATH \
  OPENAI_API_KEY=sk-test-CANARY OPENAI_AGENTS_DISABLE_TRACING=1 bash -eux guide.sh

test -s examples/support-agent/toolfare-out/report.html
if grep -r CANARY examples; then
  echo "The key was written to a file." >&2
  exit 1
fi
