#!/usr/bin/env bash
# Runs the official SDKs and the example agent against `serve` and through `record`.
set -euo pipefail

python=$(.ci/venv sdks)
# The last major version that runs on Node.js 20.
npm install --silent --no-audit --no-fund --prefix target/npm-openai openai@6.49.0
NODE_PATH=$PWD/target/npm-openai/node_modules "$python" -m unittest discover --start-directory .ci/sdks
