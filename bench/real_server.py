"""Fits latency to a real server at low load, predicts two higher loads, then measures them.

Usage: real_server.py URL MODEL SLOTS SECONDS

The server speaks OpenAI Chat on loopback and keeps no prompt cache. SLOTS is the `provider.slots` to
predict with; several are separated by commas.
"""

import json
import random
import sys
import tempfile
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

from driving import compare, listening, load, settings

TOPICS = ["rivers", "the history of bread", "how a bicycle stays upright", "owls", "tides and the moon"]
CONVERSATIONS = 20
# Shares of what one slot can serve.
LOADS = [0.5, 0.75]
TOLERANCE = 0.1
# `load --url` opens each conversation with a mark like this, which is a large part of so short a prompt.
# So it is recorded for the prediction, and taken out of the traces that `load --url` sends.
MARK = "[3c9e07b15af2d684] "


def converse(url: str, model: str, number: int) -> None:
    lengths = random.Random(number)
    messages = [{"role": "system", "content": "Write."}]
    for question in (f"{MARK}Write essay {number}, on {TOPICS[number % len(TOPICS)]}.", "Go on at length."):
        messages.append({"role": "user", "content": question})
        body = {"model": model, "messages": messages, "max_tokens": lengths.randint(3, 12), "temperature": 0}
        headers = {"content-type": "application/json"}
        with urlopen(Request(f"{url}/v1/chat/completions", json.dumps(body).encode(), headers)) as response:
            messages.append(json.load(response)["choices"][0]["message"])


def record(url: str, model: str, marked: Path, unmarked: Path) -> None:
    converse(url, model, CONVERSATIONS)  # The first request loads the model.
    with listening("record", "--upstream", url, "--out", str(marked)) as proxy:
        for number in range(CONVERSATIONS):
            converse(proxy, model, number)
    unmarked.mkdir()
    for trace in marked.glob("*.json"):
        (unmarked / trace.name).write_text(trace.read_text().replace(MARK, ""))


def figures(variant: Any) -> dict[str, float]:
    latency = variant["load"]["latency"]["conversation"]
    return {"p50, s": latency["p50"], "p95, s": latency["p95"], "completed": variant["outcomes"]["completed"]}


def main(url: str, model: str, slots: str, seconds: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        marked, unmarked = Path(folder, "marked"), Path(folder, "unmarked")
        record(url, model, marked, unmarked)
        fitted = [str(marked), *settings("provider.latency=fitted")]
        alone = load(*fitted, "--concurrency", "1", "--conversations", "1000")
        print(*(it["text"] for it in alone["assumptions"] if it["key"] == "provider.latency"), flush=True)
        for share in LOADS:
            rate = f"{round(share * 60 / alone['load']['latency']['conversation']['mean'])}/min"
            traffic = ["--rate", rate, "--duration", f"{seconds}s"]
            predicted = {
                n: load(*fitted, *traffic, *settings(f"provider.slots={n}")) for n in slots.split(",")
            }
            measured = figures(load(str(unmarked), *traffic, "--url", url))
            for count, variant in predicted.items():
                title = f"{rate} ({share:.0%} of one slot), slots={count}"
                compare(title, figures(variant), measured, TOLERANCE)


if __name__ == "__main__":
    main(*sys.argv[1:])
