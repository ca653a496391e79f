"""The same load, simulated and sent to `serve` in real time, under a quota and on a batching server.

Usage: live_vs_simulated.py [quota | server]...    Both by default. They take four minutes and two.

Above a quota a millisecond decides which requests get in, so run it under `chrt -r 10`, which keeps other
work from delaying it.
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from driving import Figures, compare, load, serving, settings

AGENT = ["cold-chain", "--variant", "classic", *settings("agent.stream=true")]
QUOTA = settings(
    "provider.latency.first_token=300ms",
    "provider.latency.per_output_token=1ms",
    "provider.latency.jitter=0.3",
    "provider.quota.rpm=1000",
)
# A quick one, so that a minute holds many conversations.
SERVER = """version = 1
max_running = 24
kv_tokens = 400000
step_tokens = 4096
ms = { step = 1.0, request = 0.02, context_token = 0.000002, prompt_token = 0.005, delay = 2.0 }
"""
# Title, rate and duration. Three trips each, so the quota holds 333 conversations a minute.
UNDER_QUOTA = [("below the quota", "200/min", "240s"), ("above the quota", "666/min", "240s")]
ON_SERVER = [("on a server at 70%", "140/min", "60s"), ("on a server at 125%", "250/min", "60s")]


def figures(variant: Any) -> Figures:
    latency, requests = variant["load"]["latency"], variant["load"]["requests"]
    return {
        "conversation p50, s": latency["conversation"]["p50"],
        "conversation p95, s": latency["conversation"]["p95"],
        "first token p95, s": latency["first_token"]["p95"],
        "throughput, a minute": variant["load"]["rates"]["throughput_per_minute"],
        "requests": requests["sent"],
        "throttled": requests["throttled"],
        "cached, thousands of tokens": requests["cache_read_tokens"] / 1000,
    }


def agree(provider: list[str], loads: list[tuple[str, str, str]], tolerance: float) -> bool:
    def both(title: str, rate: str, duration: str) -> bool:
        traffic = [*AGENT, *provider, "--rate", rate, "--duration", duration]
        simulated = figures(load(*traffic))
        assert bool(simulated["throttled"]) == title.startswith("above"), f"{rate} is not {title}"
        with serving(*AGENT, *provider) as url:
            return compare(title, simulated, figures(load(*traffic, "--url", url)), tolerance)

    with ThreadPoolExecutor() as pool:
        return all(list(pool.map(lambda it: both(*it), loads)))


def main(parts: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        server = Path(folder, "server.toml")
        server.write_text(SERVER)
        cases = {
            "quota": (QUOTA, UNDER_QUOTA, 0.03),
            "server": (settings(f"provider.server={server}", "provider.replicas=2"), ON_SERVER, 0.05),
        }
        verdicts = [agree(*cases[part]) for part in parts or cases]
    return all(verdicts)


if __name__ == "__main__":
    sys.exit(0 if main(sys.argv[1:]) else 1)
