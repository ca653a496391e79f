"""Recordings of real size, the same on every run. They are written in pieces, to keep this process small."""

import random
from collections.abc import Callable, Iterator
from pathlib import Path

import bodies
from bodies import Json, compact

SPANS_A_CONVERSATION = 5
TOOLS = 50
# Of the tools, the system prompt and the question; and what each call with its result adds.
OPENING_TOKENS, ROUND_TOKENS = 10_400, 380

Pieces = Callable[[int], Iterator[str]]


def write(path: Path, pieces: Pieces, size: int) -> None:
    with path.open("w") as file:
        file.writelines(pieces(size))


def trace(count: int, opening: Json, trip: Callable[[int], Json]) -> Iterator[str]:
    """`trip` gives each trip its call and result. The last one answers instead."""
    yield '{"toolfare_trace":1,"trips":['
    for number in range(count):
        made = (opening if number == 0 else {}) | trip(number)
        if number == count - 1:
            made |= {"reply": {"text": "All depots are checked."}, "results": []}
        yield "," * (number > 0) + compact(made)
    yield "]}"


def exchange(number: int, tool: str, content: object) -> Json:
    call = {"id": f"call_{number:08}", "name": tool}
    return {
        "reply": {"calls": [call | {"arguments": {"depot": number}}]},
        "results": [call | {"content": content}],
    }


def small_trips(count: int) -> Iterator[str]:
    """One conversation with no recorded usage. Each trip has one call, whose result is ten items of JSON."""
    draw = random.Random(1)
    opening = {
        "protocol": "openai-chat",
        "model": "gpt-4.1",
        "tools": [
            {"name": "list_bays", "description": "Lists a depot's bays.", "parameters": {"type": "object"}}
        ],
        "messages": [{"role": "user", "text": "Check every depot for full bays."}],
    }

    def trip(number: int) -> Json:
        bays = [{"bay": f"D{number}-{bay}", "load": draw.randrange(100)} for bay in range(10)]
        return exchange(number, "list_bays", {"depot": number, "bays": bays})

    return trace(count, opening, trip)


def cached_trips(count: int) -> Iterator[str]:
    """One conversation with Claude, as billed: 50 tools, cache marks, and 200,000 tokens by trip 500."""
    draw = random.Random(2)
    tools = [bodies.tool(draw, number, "")["function"] for number in range(TOOLS)]
    opening = {
        "protocol": "anthropic",
        "model": "claude-sonnet-4-6",
        "system": [bodies.prose(draw, 1500)],
        "tools": tools,
        "cache_marks": [{"at": {"system": 0}}, {"at": {"from_end": 0}}],
        "messages": [{"role": "user", "text": "Find the parcels that are held at any depot."}],
    }

    def trip(number: int) -> Json:
        prompt = OPENING_TOKENS + ROUND_TOKENS * number
        read = prompt - ROUND_TOKENS if number else 0
        return exchange(number, draw.choice(tools)["name"], bodies.prose(draw, 260)) | {
            "usage": {"input": prompt, "cache_read": read, "cache_write": prompt - read, "output": 60},
            "timing": {"gap_ms": 300, "total_ms": draw.randint(1500, 4000)},
        }

    return trace(count, opening, trip)


def spans(count: int) -> Iterator[str]:
    """JSON lines of OTLP with usage and no content, five spans to a conversation."""
    draw = random.Random(3)
    for number in range(count):
        conversation, turn = divmod(number, SPANS_A_CONVERSATION)
        began_ms = 1_790_000_000_000 + 20_000 * conversation + 4_000 * turn
        texts = {"gen_ai.operation.name": "chat", "gen_ai.request.model": bodies.MODEL}
        counts = {
            "gen_ai.usage.input_tokens": 900 + 400 * turn + draw.randrange(300),
            "gen_ai.usage.output_tokens": draw.randint(20, 200),
        }
        span = {
            "traceId": f"{conversation + 1:032x}",
            "spanId": f"{number + 1:016x}",
            "name": f"chat {bodies.MODEL}",
            "startTimeUnixNano": f"{began_ms}000000",
            "endTimeUnixNano": f"{began_ms + draw.randint(500, 3500)}000000",
            "attributes": [{"key": key, "value": {"stringValue": text}} for key, text in texts.items()]
            + [{"key": key, "value": {"intValue": str(tokens)}} for key, tokens in counts.items()],
        }
        yield compact({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}) + "\n"
