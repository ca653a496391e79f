"""The tools of the made-up shop. Their data is drawn from the call, so it is always the same."""

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

Json = dict[str, Any]
Choice = TypeVar("Choice")

SERVICES = ["gateway", "checkout", "payments", "inventory", "catalog", "search", "mailer", "accounts"]
REGIONS = ["eu-north", "eu-west", "us-east"]
EVENTS = ["request served", "upstream timed out", "retrying", "pool exhausted", "cache miss", "slow query"]


class Dice:
    """Unlike `random`, it draws the same numbers in every release of Python."""

    def __init__(self, seed: str) -> None:
        self.state = seed.encode()

    def number(self, low: int, high: int) -> int:
        self.state = hashlib.sha256(self.state).digest()
        return low + int.from_bytes(self.state[:4], "big") % (high - low + 1)

    def pick(self, choices: Sequence[Choice]) -> Choice:
        return choices[self.number(0, len(choices) - 1)]

    def time(self) -> str:
        return f"{self.number(8, 11):02}:{self.number(0, 59):02}"


def log_line(dice: Dice) -> Json:
    labels = {"region": dice.pick(REGIONS), "pod": dice.number(1, 12)}
    http = {"status": dice.pick([200, 200, 429, 500, 504]), "ms": dice.number(4, 900)}
    return {"at": dice.time(), "event": dice.pick(EVENTS), "labels": labels, "http": http}


def series(dice: Dice) -> Json:
    points = [[minute, dice.number(20, 400)] for minute in range(0, 30, 5)]
    return {"labels": {"region": dice.pick(REGIONS)}, "points": points}


def span(dice: Dice) -> Json:
    times = {"start": dice.number(0, 800), "ms": dice.number(1, 600)}
    return {"service": dice.pick(SERVICES), "times": times, "events": [dice.pick(EVENTS)]}


def pod(dice: Dice) -> Json:
    usage = {"cpu": dice.number(5, 99), "memory": dice.number(20, 99)}
    return {"pod": dice.number(1, 12), "restarts": dice.number(0, 4), "usage": usage}


def deploy(dice: Dice) -> Json:
    return {"at": dice.time(), "release": dice.number(300, 340), "regions": REGIONS[: dice.number(1, 3)]}


# What each tool tells the model, how it makes a row, and the most rows that it returns.
READERS: dict[str, tuple[str, Callable[[Dice], Json], int]] = {
    "search_logs": ("Read a service's log lines in a window of time.", log_line, 18),
    "query_metrics": ("Read a service's latency by region, one point every five minutes.", series, 5),
    "get_trace": ("Read the spans of the slowest request to a service in a window of time.", span, 9),
    "list_pods": (
        "List a service's pods, with their restarts and their use of processor and memory.",
        pod,
        8,
    ),
    "list_deploys": ("List the releases of a service that went out in a window of time.", deploy, 4),
}


def call(name: str, arguments: Json) -> Json:
    dice = Dice(name + json.dumps(arguments, sort_keys=True))
    _, row, most = READERS[name]
    return {"service": arguments["service"], "rows": [row(dice) for _ in range(dice.number(most // 2, most))]}


def tool(name: str, description: str, /, **parameters: str) -> Json:
    properties = {key: {"type": "string", "description": text} for key, text in parameters.items()}
    schema = {"type": "object", "properties": properties, "required": list(parameters)}
    return {"name": name, "description": description, "input_schema": schema}


MONITORING = [
    tool(
        name, description, service="The service's name.", since="The start of half an hour, as HH:MM in UTC."
    )
    for name, (description, _, _) in READERS.items()
]

# A whole admin server's worth of tools, offered in case they are needed.
ADMINISTRATION = [
    tool(
        f"{verb}_{thing.replace(' ', '_')}",
        f"{verb.capitalize()} one {thing} of the shop's cloud account. The account's audit log keeps "
        f"who asked and why. It fails if the {thing} is locked by a change that is under way, or if the "
        f"caller's role lacks the right to {verb} it. "
        f"Returns the {thing} as it stands afterwards, with its revision.",
        name=f"The name of the {thing}, which is unique within its region.",
        region=f"Where the {thing} is: one of {', '.join(REGIONS)}.",
        revision="The revision that was last read. The call fails if it is no longer the newest.",
        reason="Why this is needed, in a sentence, for the audit log.",
    )
    for thing in [
        "dashboard",
        "alert rule",
        "feature flag",
        "DNS record",
        "certificate",
        "queue",
        "bucket",
        "ticket",
    ]
    for verb in ["read", "create", "update", "archive", "restore"]
]
