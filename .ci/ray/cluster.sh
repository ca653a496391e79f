#!/usr/bin/env bash
# Run by .ci/steps/70-ray.sh, inside its namespaces.
set -euo pipefail

ip link set lo up
# With no route, Ray finds its own address by the host's name.
hostname localhost
[[ $(ip -brief link show up | wc -l) == 1 ]] || { echo "This needs a network of loopback alone." >&2 && exit 1; }

root=$PWD work=$PWD/target/ray
rm -rf "$work" && mkdir -p "$work" && cp -r examples "$work" && cd "$work"
# A result names the commit that it was made in, and a Ray job runs outside any checkout.
export GIT_CEILING_DIRECTORIES=$root/target
# Ray's sockets need a short path.
RAY_TMPDIR=$(mktemp -d)
trap 'rm -rf "$RAY_TMPDIR"' EXIT
export RAY_TMPDIR RAY_USAGE_STATS_ENABLED=0 no_proxy='*'
# Otherwise Ray kills tasks when anything else fills the machine's memory.
export RAY_memory_monitor_refresh_ms=0
ray start --head --disable-usage-stats --node-ip-address 127.0.0.1 --num-cpus 4 \
  --object-store-memory 100000000 >ray.log
# `ray start` returns before the cluster can take a job.
for attempts_left in {9..0}; do
  ray job submit -- true >>ray.log 2>&1 && break
  ((attempts_left)) || { cat ray.log >&2 && exit 1; }
  sleep 3
done

run_job_of() {
  # shellcheck disable=SC2016 # The backticks are Markdown's.
  eval "$(sed -n '/^```sh ci$/,/^```$/{/^```/!p}' "$root/docs/guides/$1")"
}

# The manual's job, whose shards share nothing, and then the same load in one piece.
run_job_of load.md
toolfare load cold-chain --variant classic --rate 5/s --conversations 2000 --set provider.cache=off \
  --out whole >/dev/null
cmp whole/result.json merged/result.json

# A bill in shards, and then in one piece.
run_job_of bill.md
toolfare inspect examples/support-agent/traces --out whole-bill >/dev/null
python - bill/result.json whole-bill/result.json <<'END'
import json, sys

merged, whole = (json.load(open(file)) for file in sys.argv[1:])
assert len(merged["shards"]) == 2 and whole["totals"]["calls"] > 0
assert all(merged[key] == whole[key] for key in ["totals", "fingerprints"])
END

# Live shards, which start together at one server.
toolfare serve cold-chain --variant classic --set provider.latency=none --listen 8080 >serve.log &
until [[ -s serve.log ]]; do sleep 0.1; done
ray job submit --working-dir examples/ray -- python load_shards.py --shards 2 --lead 10 --out "$work/live" \
  -- cold-chain --variant classic --rate 20/s --conversations 40 --url http://127.0.0.1:8080
grep --quiet '"served": 40,' live/result.json
