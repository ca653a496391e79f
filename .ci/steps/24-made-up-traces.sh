#!/usr/bin/env bash
# The bundled `on-call` traces are those that its script makes. TOOLFARE_BLESS=1 rewrites them.
set -euo pipefail

bundled=fixtures/workloads/on-call
made=target/on-call
rm -rf "$made"
[ -z "${TOOLFARE_BLESS-}" ] || made=$bundled
mkdir -p "$made"
PATH=$(dirname "$TOOLFARE"):$PATH python3 examples/on-call/make_traces.py "$made"
for trace in {"$bundled","$made"}/*.json.gz; do
  zcmp "$bundled/${trace##*/}" "$made/${trace##*/}"
done
