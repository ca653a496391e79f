"""The official Python clients' real retries at `serve`, beside the simulated ones. Takes about two minutes.

Run it with the Python that `.ci/venv sdks` prints.
"""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import anthropic
import openai
from driving import Figures, compare, load, serving, settings
from google import genai

QUESTION, CONVERSATIONS, TIMEOUT = "Where is my order?", 400, 1
# At round rates, arrivals, retries and refills fall on one instant, and a race picks the winner.
A_SECOND = 3.7
# The clients' own work and dice move a figure by a few percent; a wrong policy moves it by far more.
TOLERANCE = 0.1
LATENCY = ["provider.latency.first_token=200ms", "provider.latency.per_output_token=0ms"]
CASES = {
    "over a quota": "provider.quota.rpm=107",
    "every request a 500": "provider.faults.server_error=1",
    "every request stalls": "provider.faults.stall=1",
}

Ask = Callable[[str], object]
Hooks = dict[str, list[Callable[..., Any]]]


def openai_client(url: str, hooks: Hooks) -> Ask:
    http = openai.DefaultHttpxClient(event_hooks=hooks, trust_env=False)
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", timeout=TIMEOUT, http_client=http)
    create = client.chat.completions.create
    return lambda model: create(model=model, messages=[{"role": "user", "content": QUESTION}])


def anthropic_client(url: str, hooks: Hooks) -> Ask:
    http = anthropic.DefaultHttpxClient(event_hooks=hooks, trust_env=False)
    client = anthropic.Anthropic(base_url=url, api_key="none", timeout=TIMEOUT, http_client=http)
    create = client.messages.create
    return lambda model: create(model=model, max_tokens=50, messages=[{"role": "user", "content": QUESTION}])


def google_client(url: str, hooks: Hooks) -> Ask:
    options = genai.types.HttpOptions(
        base_url=url,
        timeout=TIMEOUT * 1000,
        retry_options=genai.types.HttpRetryOptions(attempts=3),
        client_args={"event_hooks": hooks, "trust_env": False},
    )
    client = genai.Client(api_key="none", vertexai=False, http_options=options)
    return lambda model: client.models.generate_content(model=model, contents=QUESTION)


CLIENTS = {
    "openai-chat": ("gpt-4o", openai_client),
    "anthropic": ("claude-sonnet-4-6", anthropic_client),
    "gemini": ("gemini-2.5-flash", google_client),
}


def real(protocol: str, url: str) -> Figures:
    requests: list[object] = []
    model, connect = CLIENTS[protocol]
    ask, began = connect(url, {"request": [requests.append]}), time.monotonic() + 1

    def converse(number: int) -> tuple[bool, float]:
        due = began + number / A_SECOND
        time.sleep(max(0, due - time.monotonic()))
        try:
            ask(model)
        except Exception:  # Each SDK raises errors of its own
            return True, time.monotonic() - due
        return False, time.monotonic() - due

    with ThreadPoolExecutor(CONVERSATIONS) as pool:
        failed, seconds = zip(*pool.map(converse, range(CONVERSATIONS)), strict=True)
    return {"requests": len(requests), "failed": sum(failed), "mean seconds": statistics.mean(seconds)}


def both(protocol: str, case: str) -> bool:
    trip = {"protocol": protocol, "model": CLIENTS[protocol][0], "reply": {"text": "It ships today."}}
    trace = {"toolfare_trace": 1, "trips": [{**trip, "messages": [{"role": "user", "text": QUESTION}]}]}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "trace.json").write_text(json.dumps(trace))
        scenario = [folder, *settings(*LATENCY, CASES[case], "agent.retries=2", f"agent.timeout={TIMEOUT}s")]
        traffic = ["--rate", f"{A_SECOND}/s", "--arrivals", "constant", "--conversations", str(CONVERSATIONS)]
        variant = load(*scenario, *traffic)
        simulated = {
            "requests": variant["load"]["requests"]["sent"],
            "failed": variant["outcomes"]["failed"],
            "mean seconds": variant["per_conversation"]["seconds"]["mean"],
        }
        with serving(*scenario) as url:
            return compare(f"{protocol}, {case}", simulated, real(protocol, url), TOLERANCE)


if __name__ == "__main__":
    with ThreadPoolExecutor(len(CLIENTS) * len(CASES)) as pool:
        runs = [pool.submit(both, protocol, case) for protocol in CLIENTS for case in CASES]
        sys.exit(0 if all(run.result() for run in runs) else 1)
