name: toolfare
description: Gate a pull request on an LLM agent's tokens, trips, cost and latency, with no API key.
branding:
  icon: trending-up
  color: blue

inputs:
  scenario:
    description: A scenario, a recording, a folder of them, or a bundled workload.
    default: toolfare.toml
  baseline:
    description: The baseline to compare with. If empty, only absolute limits are checked.
    default: toolfare-baseline.json
  command:
    description: Your own agent, as a Bash command. If empty, the traces are replayed as recorded.
    default: ""
  limits:
    description: More limits, separated by spaces or lines, such as input_tokens=+5%.
    default: ""
  arguments:
    description: More flags for `toolfare run`, separated by spaces or lines, such as --each.
    default: ""
  working-directory:
    description: Where to run.
    default: .
  out:
    description: The folder for the reports, relative to the working directory.
    default: toolfare-out
  binary:
    description: A toolfare that is already installed. If empty, this version is built and cached.
    default: ""

outputs:
  passed:
    description: Either true or false.
    value: ${{ steps.gate.outputs.passed }}
  markdown:
    description: The path of the verdict as Markdown, for a pull-request comment.
    value: ${{ steps.gate.outputs.markdown }}

runs:
  using: composite
  steps:
    # A branch or a tag can move, so the cache is keyed by the source itself.
    - id: source
      if: inputs.binary == ''
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        digest=$(find Cargo.* wire fixtures results mock-providers reports harness -type f | sort |
          git hash-object --stdin-paths | git hash-object --stdin)
        echo "digest=$digest" >>"$GITHUB_OUTPUT"

    - id: cache
      if: inputs.binary == ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/toolfare
        key: toolfare-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}

    - id: build
      if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --path "$GITHUB_ACTION_PATH/harness" --root "$RUNNER_TEMP/toolfare"

    # Inputs reach the script as variables, so that their text is never taken for its code.
    - id: gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GATE_SCENARIO: ${{ inputs.scenario }}
        GATE_BASELINE: ${{ inputs.baseline }}
        GATE_COMMAND: ${{ inputs.command }}
        GATE_LIMITS: ${{ inputs.limits }}
        GATE_ARGUMENTS: ${{ inputs.arguments }}
        GATE_OUT: ${{ inputs.out }}
        GATE_BINARY: ${{ inputs.binary }}
      run: |
        set -o noglob
        line=("${GATE_BINARY:-$RUNNER_TEMP/toolfare/bin/toolfare}" run "$GATE_SCENARIO" --out "$GATE_OUT")
        [ -z "$GATE_BASELINE" ] || line+=(--baseline "$GATE_BASELINE")
        for limit in $GATE_LIMITS; do line+=(--limit "$limit"); done
        for argument in $GATE_ARGUMENTS; do line+=("$argument"); done
        [ -z "$GATE_COMMAND" ] || line+=(-- bash -e -c "$GATE_COMMAND")
        # An earlier verdict must not stand in for a run that gives none.
        rm -f "$GATE_OUT/comparison.md"
        code=0
        "${line[@]}" || code=$?
        if [ "$code" = 0 ]; then passed=true; else passed=false; fi
        echo "passed=$passed" >>"$GITHUB_OUTPUT"
        if [ -f "$GATE_OUT/comparison.md" ]; then
          echo "markdown=$(cd "$GATE_OUT" && pwd)/comparison.md" >>"$GITHUB_OUTPUT"
        fi
        exit "$code"
