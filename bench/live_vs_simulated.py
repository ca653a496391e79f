"""The same load, simulated and sent to `serve` in real time. Takes about four minutes.

Usage: live_vs_simulated.py [KEY=VALUE]...
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from driving import Figures, compare, load, serving, settings

SETTINGS = settings(
    "agent.stream=true",
    "provider.latency.first_token=300ms",
    "provider.latency.per_output_token=1ms",
    "provider.latency.jitter=0.3",
    "provider.quota.rpm=1000",
    *sys.argv[1:],
)
SCENARIO = ["cold-chain", "--variant", "classic", *SETTINGS]
# Three trips each, so the quota holds 333 conversations a minute. Twice that drains it in a minute.
BELOW, ABOVE = "below the quota", "above the quota"
RATES = {BELOW: "200/min", ABOVE: "666/min"}


def figures(variant: Any) -> Figures:
    latency = variant["load"]["latency"]
    return {
        "conversation p50, s": latency["conversation"]["p50"],
        "conversation p95, s": latency["conversation"]["p95"],
        "throughput, a minute": variant["load"]["rates"]["throughput_per_minute"],
        "requests": variant["load"]["requests"]["sent"],
        "throttled": variant["load"]["requests"]["throttled"],
    }


def both(title: str) -> bool:
    traffic = [*SCENARIO, "--rate", RATES[title], "--duration", "240s"]
    simulated = figures(load(*traffic))
    assert bool(simulated["throttled"]) == (title == ABOVE), f"{RATES[title]} is not {title}"
    with serving(*SCENARIO) as url:
        return compare(title, simulated, figures(load(*traffic, "--url", url)))


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        sys.exit(0 if all(pool.map(both, RATES)) else 1)
