name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: ${{ runner.temp }}/bin/micromamba
      - run: echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      - run: rustup update stable
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run
        env:
          # Real recordings are kept outside the repository.
          TOOLFARE_RECORDINGS: none

  # The example, gated as a user's agent would be.
  action:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install --requirement examples/support-agent/requirements.txt
      - run: rustup update stable
      - uses: ./
        with:
          working-directory: examples/support-agent
          baseline: baseline.json
          command: python agent.py
