"""Makes the traces of the bundled `on-call` example. Usage: python make_traces.py FOLDER

The agent runs against a scripted model. Usage is toolfare's own estimate, split as a five-minute cache
would split it, and times are drawn. Nothing here was recorded from a provider.
"""

import functools
import gzip
import json
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import agent
from incidents import INCIDENTS
from systems import EVENTS, READERS, SERVICES, Dice, Json

NOTE = "Made up: a script wrote the replies, the tools' data and the times, and the usage is an estimate."
FIRST_DAY = datetime(2026, 11, 2, 10, tzinfo=UTC)
CACHE_LIFETIME = timedelta(minutes=5)


@functools.cache
def counter() -> subprocess.Popen[str]:
    return subprocess.Popen(["toolfare", "count"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def input_tokens(request: Json) -> int:
    questions, answers = counter().stdin, counter().stdout
    assert questions and answers
    print(json.dumps({"protocol": "anthropic", "request": request}), file=questions, flush=True)
    return int(json.loads(answers.readline())["input_tokens"])


class ScriptedModel:
    """Stands in for the provider in one incident, and keeps each call as an entry of a HAR file."""

    def __init__(self, name: str, start: datetime) -> None:
        self.name, self.dice, self.now = name, Dice(name), start
        self.calls_left = 0
        self.cached, self.cached_at = 0, start
        self.entries: list[Json] = []

    def __call__(self, request: Json) -> Json:
        if isinstance(request["messages"][-1]["content"], str):
            self.calls_left = self.dice.number(15, 45)
            self.now += timedelta(minutes=self.dice.number(3, 25))
        content = self.next_call() if self.calls_left else self.conclusion()
        stop_reason = "tool_use" if content[-1]["type"] == "tool_use" else "end_turn"
        usage = self.bill(request, content)
        reply = {
            "type": "message",
            "role": "assistant",
            "content": content,
            "stop_reason": stop_reason,
            "usage": usage,
        }
        milliseconds = self.dice.number(900, 1900) + 15 * usage["output_tokens"]
        self.entries.append(
            {
                "startedDateTime": self.now.isoformat(),
                "time": milliseconds,
                "request": {
                    "method": "POST",
                    "url": "https://api.anthropic.com/v1/messages",
                    "postData": {"text": json.dumps(request)},
                },
                "response": {"status": 200, "content": {"text": json.dumps(reply)}},
            }
        )
        self.now += timedelta(milliseconds=milliseconds + self.dice.number(200, 1500))
        return reply

    def next_call(self) -> list[Json]:
        self.calls_left -= 1
        name = self.dice.pick([*READERS, "search_logs", "search_logs", "query_metrics"])
        arguments = {"service": self.dice.pick(SERVICES), "since": self.dice.time()}
        return [
            {
                "type": "text",
                "text": f"Next I look for '{self.dice.pick(EVENTS)}' in {arguments['service']}.",
            },
            {
                "type": "tool_use",
                "id": f"toolu_{self.name}_{len(self.entries)}",
                "name": name,
                "input": arguments,
            },
        ]

    def conclusion(self) -> list[Json]:
        seen = [
            f"- {self.dice.time()}: '{self.dice.pick(EVENTS)}' in {self.dice.pick(SERVICES)}"
            for _ in range(12)
        ]
        cause = f"The likeliest cause is in {self.dice.pick(SERVICES)}. The evidence:"
        return [{"type": "text", "text": "\n".join([cause, *seen])}]

    def bill(self, request: Json, content: list[Json]) -> dict[str, int]:
        answered = {**request, "messages": [*request["messages"], {"role": "assistant", "content": content}]}
        before, after = input_tokens(request), input_tokens(answered)
        read = self.cached if self.now - self.cached_at < CACHE_LIFETIME else 0
        self.cached, self.cached_at = before, self.now
        return {
            "input_tokens": 0,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": before - read,
            "output_tokens": after - before,
        }


def main(folder: Path) -> None:
    for number, (name, questions) in enumerate(INCIDENTS.items()):
        model = ScriptedModel(name, FIRST_DAY + timedelta(days=2 * number))
        vars(agent)["post"] = model
        agent.handle(questions)
        with tempfile.TemporaryDirectory() as scratch:
            har = Path(scratch, f"{name}.har")
            har.write_text(json.dumps({"log": {"entries": model.entries}}))
            subprocess.run(["toolfare", "import", har, "--out", scratch], check=True, capture_output=True)
            trace = json.loads(har.with_suffix(".json").read_text())
        text = json.dumps({**trace, "origin": "reconstructed", "notes": [NOTE]}, separators=(",", ":"))
        (folder / f"{name}.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
