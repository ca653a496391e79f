#!/usr/bin/env bash
# Holds the bundled workloads and the example agent to their baselines.
# To accept a change, run this with TOOLFARE_BLESS=1 and commit the baselines.
set -euo pipefail

python=$(.ci/venv example)
accept=(${TOOLFARE_BLESS:+--update-baseline})
limits=(--limit input_tokens=+2% --limit cost_usd=+2% --limit seconds=+5% --limit round_trips=+0 --limit tool_calls=+0)

for folder in fixtures/workloads/*/; do
  workload=$(basename "$folder")
  "$TOOLFARE" run "$workload" --baseline ".ci/baselines/$workload.json" "${limits[@]}" "${accept[@]}" \
    --out "target/gate/$workload"
done
"$TOOLFARE" run examples/support-agent --baseline examples/support-agent/baseline.json "${accept[@]}" \
  --out target/gate/support-agent -- "$python" examples/support-agent/agent.py
