"""Calibrates a real server by `--url`, predicts an agent's load on it, and measures that load.

Usage: real_server.py URL MODEL SECONDS

The server speaks OpenAI Chat on loopback and keeps no prompt cache. A machine's speed drifts, so each load is
sent for SECONDS before the calibration and again after it. The two show how far a measurement is from itself.

The manual's figures are of SmolLM2-135M at Q8_0, with SECONDS at 60 and this server:

    llama-server -m MODEL.gguf --port 18500 -np 4 -t 1 -c 8192 --jinja --no-cache-prompt --cache-ram 0
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

from driving import TOOLFARE, listening, load, settings

TOPICS = ["rivers", "the history of bread", "how a bicycle stays upright", "owls", "tides and the moon"]
CONVERSATIONS = 10
# Shares of what the server can carry.
LOADS = [0.5, 0.75]
# `load --url` opens each conversation with a mark like this, which is a large part of so short a prompt.
# So it is recorded for the prediction, and taken out of the traces that `load --url` sends.
MARK = "[3c9e07b15af2d684] "


def converse(url: str, model: str, number: int) -> None:
    lengths = random.Random(number)
    messages = [{"role": "system", "content": "Write."}]
    for question in (f"{MARK}Write essay {number}, on {TOPICS[number % len(TOPICS)]}.", "Go on at length."):
        messages.append({"role": "user", "content": question})
        body = {
            "model": model,
            "messages": messages,
            "max_tokens": lengths.randint(4, 16),
            "ignore_eos": True,
        }
        headers = {"content-type": "application/json"}
        with urlopen(Request(f"{url}/v1/chat/completions", json.dumps(body).encode(), headers)) as response:
            messages.append(json.load(response)["choices"][0]["message"])


def record(url: str, model: str, marked: Path, unmarked: Path) -> None:
    with listening("record", "--upstream", url, "--out", str(marked)) as proxy:
        for number in range(CONVERSATIONS):
            converse(proxy, model, number)
    unmarked.mkdir()
    for trace in marked.glob("*.json"):
        (unmarked / trace.name).write_text(trace.read_text().replace(MARK, ""))


def percentiles(variant: Any) -> list[float]:
    return [variant["load"]["latency"]["conversation"][name] for name in ("p50", "p95")]


def main(url: str, model: str, seconds: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        marked, unmarked = folder / "marked", folder / "unmarked"
        record(url, model, marked, unmarked)

        full = load(str(unmarked), "--concurrency", "8", "--conversations", "16", "--url", url)["load"][
            "rates"
        ]
        rates = [round(share * full["throughput_per_minute"]) for share in LOADS]
        traffics = [["--rate", f"{rate}/min", "--duration", f"{seconds}s"] for rate in rates]

        def measure() -> list[list[float]]:
            return [percentiles(load(str(unmarked), *traffic, "--url", url)) for traffic in traffics]

        before, server = measure(), folder / "server.toml"
        subprocess.run([TOOLFARE, "calibrate", "--url", url, "--duration", "3m", "--out", server], check=True)
        print(server.read_text(), server.with_suffix(".runs.csv").read_text(), file=sys.stderr)
        rounds, on_server = [before, measure()], settings(f"provider.server={server}", "provider.cache=off")
        print("| Load | Figure | Predicted | Two live runs | Error | Their spread |\n" + "|---" * 6 + "|")
        for share, traffic, *live in zip(LOADS, traffics, *rounds, strict=True):
            predicted = percentiles(load(str(marked), *traffic, *on_server))
            for figure, ours, first, second in zip(("p50", "p95"), predicted, *live, strict=True):
                mean = (first + second) / 2
                cells = [
                    f"{share:.0%}, {traffic[1]}",
                    figure,
                    f"{ours:.2f} s",
                    f"{first:.2f} s, {second:.2f} s",
                ]
                print(
                    "| "
                    + " | ".join([*cells, f"{ours / mean - 1:+.0%}", f"{abs(first - second) / mean:.0%}"])
                    + " |"
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
