# Replays the recorded conversations on every pull request, and fails if a limit in toolfare.toml
# breaks. It needs no API key. The job's summary names the cause.
name: toolfare

on:
  pull_request:
  # A cache that the default branch writes serves every pull request.
  push:
    branches: [main, master]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5

      # To upgrade, put another commit or tag in both steps. A branch would stay as it was first cached.
      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/toolfare
          key: toolfare-{revision}-${{{{ runner.os }}}}-${{{{ runner.arch }}}}
      - name: Install toolfare
        if: steps.cache.outputs.cache-hit != 'true'
        run: {install}

      # Install your agent and what its tools need here.

      # Only with your agent's command after `--` does the gate see a change to its code.
      - name: Compare with the baseline
        working-directory: {folder}
        run: {run}

      - uses: actions/upload-artifact@v4
        if: ${{{{ !cancelled() }}}}
        with:
          name: toolfare
          path: {out}
