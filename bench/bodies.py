"""The requests and replies of the benchmark, the same on every run."""

import functools
import json
import random
import re
from typing import Any

from rig import ROOT

Json = dict[str, Any]

MODEL = "gpt-4o"
PATH = "/v1/chat/completions"
# Every mock streams this as 100 pieces.
REPLY = "shipped " * 50
PIECES = 100
ROUNDS = 25
WORDS = re.findall(r"[a-z]+", (ROOT / "LICENSE-APACHE").read_text().lower())
# Where post.lua puts a number that it never repeats, and a tool result from its pool.
NONCE, RESULT = "@nonce@", "@result@"


def compact(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def prose(draw: random.Random, words: int) -> str:
    return " ".join(draw.choices(WORDS, k=words)).capitalize() + "."


def tool_result(draw: random.Random) -> str:
    """About 1.5 KB of JSON, with the ids, dates and amounts that make a real result new."""

    def parcel() -> Json:
        month, day, hour = draw.randint(1, 12), draw.randint(1, 28), draw.randint(0, 23)
        return {
            "parcel": f"pcl_{draw.getrandbits(48):012x}",
            "scanned_at": f"2026-{month:02}-{day:02}T{hour:02}:15Z",
            "state": draw.choice(["sorted", "in_transit", "held", "delivered"]),
            "charge": draw.randint(100, 99_999) / 100,
            "legs": [
                {"depot": f"D-{draw.randint(0, 99_999):05}", "hours": draw.randint(1, 40)} for _ in "ab"
            ],
            "remark": prose(draw, 14),
        }

    return compact({"parcels": [parcel() for _ in range(6)], "more": False})


def tool(draw: random.Random, number: int, nonce: str) -> Json:
    fields = {
        name: {"type": "string", "description": prose(draw, 11)} for name in ["query", "depot", "since"]
    }
    schema = {"type": "object", "properties": fields | {"limit": {"type": "integer"}}, "required": ["query"]}
    function = {
        "name": f"find_parcels_{number}",
        "description": nonce + prose(draw, 35),
        "parameters": schema,
    }
    return {"type": "function", "function": function}


def small(stream: bool = False) -> Json:
    request: Json = {"model": MODEL, "messages": [{"role": "user", "content": "Where is parcel 7731 today?"}]}
    return request | {"stream": True} if stream else request


def agent(ever_new: bool = False) -> Json:
    """About 60 KB: a system prompt, six tools, and 25 calls with their results."""
    draw, results, nonce = random.Random(1), random.Random(2), NONCE if ever_new else ""
    messages: list[Json] = [
        {"role": "system", "content": nonce + "\n".join(prose(draw, 18) for _ in range(30))},
        {"role": "user", "content": nonce + prose(draw, 18)},
    ]
    for _ in range(ROUNDS):
        call_id, arguments = (
            f"call_{draw.getrandbits(96):024x}",
            {"query": nonce + prose(draw, 6), "limit": 6},
        )
        function = {"name": "find_parcels_0", "arguments": compact(arguments)}
        call = {"id": call_id, "type": "function", "function": function}
        content = NONCE + RESULT if ever_new else tool_result(results)
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call_id, "content": content})
    return {"model": MODEL, "messages": messages, "tools": [tool(draw, number, nonce) for number in range(6)]}


@functools.cache
def pool_of_results() -> str:
    """A result a line, escaped for a JSON string."""
    draw = random.Random(3)
    return "\n".join(compact(tool_result(draw))[1:-1] for _ in range(4000))


def usage(request: Json) -> Json:
    prompt = len(compact(request)) // 4
    return {"prompt_tokens": prompt, "completion_tokens": PIECES, "total_tokens": prompt + PIECES}


def completion(kind: str, choices: list[Json]) -> Json:
    return {"id": "chatcmpl-1", "object": kind, "created": 1_800_000_000, "model": MODEL, "choices": choices}


def reply(request: Json) -> str:
    choice = {"index": 0, "message": {"role": "assistant", "content": REPLY}, "finish_reason": "stop"}
    return compact(completion("chat.completion", [choice]) | {"usage": usage(request)})


def streamed_reply(request: Json) -> str:
    def chunk(delta: Json, finish: str | None = None) -> Json:
        return completion("chat.completion.chunk", [{"index": 0, "delta": delta, "finish_reason": finish}])

    size = len(REPLY) // PIECES
    chunks = [chunk({"role": "assistant", "content": ""})]
    chunks += [chunk({"content": REPLY[at : at + size]}) for at in range(0, len(REPLY), size)]
    chunks += [chunk({}, "stop"), completion("chat.completion.chunk", []) | {"usage": usage(request)}]
    return "".join(f"data: {data}\n\n" for data in [*map(compact, chunks), "[DONE]"])


def recording(request: Json) -> str:
    """A HAR file of one trip."""
    sent = {"method": "POST", "url": f"https://api.openai.com{PATH}", "postData": {"text": compact(request)}}
    got = {"status": 200, "content": {"text": reply(request)}}
    return compact({"log": {"entries": [{"request": sent, "response": got}]}})
