#!/usr/bin/env bash
# Checks that the script of docs/performance.md still measures a row. No figure is judged here.
set -euo pipefail

command -v wrk >/dev/null || { apt-get update --quiet && apt-get install --quiet --yes wrk; }
# It exits 1 if a target is missed.
table=$(python3 bench/compare.py --toolfare "$TOOLFARE" --alone --scale 0.5 small) || true
grep '^| Mock, small request | [1-9].* x nginx' <<<"$table"
