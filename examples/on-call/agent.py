"""An on-call assistant that looks into alerts. It is made up for the tutorial, and needs only Python."""

import json
import os
from typing import Any
from urllib.request import Request, urlopen

import systems
from incidents import INCIDENTS, RUNBOOK

Json = dict[str, Any]

TOOLS = systems.MONITORING + systems.ADMINISTRATION
CACHE = {"type": "ephemeral"}


def encode(result: Json) -> str:
    return json.dumps(result, indent=2)


def post(body: Json) -> Json:
    url = os.environ.get("ANTHROPIC_BASE_URL", "https://api.anthropic.com") + "/v1/messages"
    headers = {
        "x-api-key": os.environ["ANTHROPIC_API_KEY"],
        "anthropic-version": "2023-06-01",
        "content-type": "application/json",
    }
    with urlopen(Request(url, json.dumps(body).encode(), headers)) as response:
        reply: Json = json.load(response)
    return reply


def answer(messages: list[Json]) -> None:
    """Calls the model, and the tools that it asks for, until it answers in words."""
    while True:
        settings = {"model": "claude-sonnet-4-6", "max_tokens": 2000, "cache_control": CACHE}
        content = post({**settings, "system": RUNBOOK, "tools": TOOLS, "messages": messages})["content"]
        messages.append({"role": "assistant", "content": content})
        results = [
            {
                "type": "tool_result",
                "tool_use_id": it["id"],
                "content": encode(systems.call(it["name"], it["input"])),
            }
            for it in content
            if it["type"] == "tool_use"
        ]
        if not results:
            return
        messages.append({"role": "user", "content": results})


def handle(questions: list[str]) -> None:
    messages: list[Json] = []
    for question in questions:
        messages.append({"role": "user", "content": question})
        answer(messages)


if __name__ == "__main__":
    for incident in INCIDENTS.values():
        handle(incident)
