#!/usr/bin/env bash
# Opens real reports in Chromium and checks that no label overlaps or is clipped, on a desktop or a phone.
set -euo pipefail

browser=$(.ci/tool chromium)
modules=$(.ci/tool playwright)
work=$PWD/target/report-layout

for workload in cold-chain payables-desk payables-triage credit-note; do
  "$TOOLFARE" run "$workload" --out "$work/$workload" >/dev/null
done
"$TOOLFARE" plan cold-chain --slo p95=60s --users 50000 --per-user 3/day --out "$work/plan-tier" >/dev/null
"$TOOLFARE" plan payables-triage --slo p95=90s --set provider.slots=8 --out "$work/plan-slots" >/dev/null
"$TOOLFARE" sweep cold-chain --variant classic --over agent.fan_out=1..120 --over agent.code_mode=false,true \
  --out "$work/break-even" >/dev/null
"$TOOLFARE" sweep cold-chain --variant classic --over agent.fan_out=1..40:3 --over agent.max_tool_calls=5..45:4 \
  --out "$work/heat-map" >/dev/null
"$TOOLFARE" sweep examples/support-agent --over agent.max_tool_calls=1..40,none --out "$work/budget" >/dev/null
sed 's/"classic\(-default-limit\)\?"/"WWW Шифрование 東京の注文 mcp__github__create_pull_request_review_comment\1"/' \
  "$work/cold-chain/result.json" >"$work/long-names.json"
"$TOOLFARE" report "$work/long-names.json" --out "$work/long-names" >/dev/null
"$TOOLFARE" report reports/tests/reports/inspection-v1.json --out "$work/bill" >/dev/null
"$TOOLFARE" inspect on-call --out "$work/on-call" >/dev/null

NODE_PATH=$modules node .ci/report-layout.cjs "$browser" "$work"/*/report.html
