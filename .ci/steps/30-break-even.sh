#!/usr/bin/env bash
# The whole 400-point sweep of code mode against classic, of which the tests run only a part.
set -euo pipefail

out=target/break-even
"$TOOLFARE" sweep cold-chain --variant classic --set agent.max_tool_calls=none \
  --over agent.fan_out=1..200 --over agent.code_mode=false,true --out "$out" >/dev/null

# Code mode's share of classic's input falls with each item, unless that item takes one more program.
awk -F, '
  NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i; next }
  $column["agent.code_mode"] == "true" {
    items = $column["agent.fan_out"]; share = $column["share_of_classic_input"] + 0; calls = $column["tool_calls"]
    if (items > 1 && calls == calls_before && share >= share_before) bad = bad " rises at " items ";"
    if (items == 24 && share >= 0.7) bad = bad " is " share " at 24;"
    share_before = share; calls_before = calls; points++
  }
  END { if (bad || points != 200) { print "Over " points " points, the share" bad; exit 1 } }
' "$out/sweep.csv"
grep --quiet '99: Code mode passes the 100-call cap' "$out/report.html"
