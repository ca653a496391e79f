#!/usr/bin/env bash
# A calibrated server predicts real GPU servers within the bounds that the manual gives.
set -euo pipefail

if [ "${TOOLFARE_RECORDINGS-}" != none ]; then
  python3 bench/serving.py "$TOOLFARE_SERVING"
fi
