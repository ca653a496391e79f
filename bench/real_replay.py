"""Records the official Python clients at a real server, replays the recording, and compares the replies.

Usage: real_replay.py URL MODEL

The server speaks OpenAI Chat, OpenAI Responses and Anthropic Messages on loopback, as llama.cpp does. Run it
with the Python that `.ci/venv sdks` prints.

The manual's check is of llama.cpp 9222 serving SmolLM2-135M-Instruct. The chats have no tools.
"""

import sys
import tempfile
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import anthropic
import openai
from driving import listening, serving, settings

TOPICS = ["rivers", "owls", "bread", "bicycles", "tides", "chess"]
MOST_TOKENS = 24


class Reply(NamedTuple):
    text: str | None
    finish: str | None
    input_tokens: int
    cached_tokens: int
    output_tokens: int


def chat(url: str, model: str, messages: Any, stream: bool) -> Reply:
    request: Any = {"model": model, "messages": messages, "max_tokens": MOST_TOKENS}
    with openai.OpenAI(base_url=f"{url}/v1", api_key="none") as client:
        if stream:
            create = client.chat.completions.create
            chunks = list(create(**request, stream=True, stream_options={"include_usage": True}))
            choices = [choice for chunk in chunks for choice in chunk.choices]
            text = "".join(choice.delta.content or "" for choice in choices)
            usage = chunks[-1].usage
        else:
            reply = client.chat.completions.create(**request)
            choices, text, usage = reply.choices, reply.choices[0].message.content, reply.usage
    cached = usage.prompt_tokens_details.cached_tokens
    return Reply(text, choices[-1].finish_reason, usage.prompt_tokens, cached, usage.completion_tokens)


def responses(url: str, model: str, messages: Any, stream: bool) -> Reply:
    request: Any = {"model": model, "input": messages, "max_output_tokens": MOST_TOKENS}
    with openai.OpenAI(base_url=f"{url}/v1", api_key="none") as client:
        answer: Any = client.responses.create(**request, stream=stream)
        reply = list(answer)[-1].response if stream else answer
    usage, cached = reply.usage, reply.usage.input_tokens_details.cached_tokens
    return Reply(reply.output_text, reply.status, usage.input_tokens, cached, usage.output_tokens)


def claude(url: str, model: str, messages: Any, stream: bool) -> Reply:
    request: Any = {"model": model, "messages": messages, "max_tokens": MOST_TOKENS}
    with anthropic.Anthropic(base_url=url, api_key="none") as client:
        if stream:
            with client.messages.stream(**request) as events:
                reply: Any = events.get_final_message()
        else:
            reply = client.messages.create(**request)
    usage, cached = reply.usage, reply.usage.cache_read_input_tokens
    return Reply(reply.content[0].text, reply.stop_reason, usage.input_tokens, cached, usage.output_tokens)


def converse(url: str, model: str) -> list[Reply]:
    """Two turns in each protocol, plain and streamed."""
    asks: list[Callable[[str, str, Any, bool], Reply]] = [chat, responses, claude]
    replies = []
    for topic, (ask, stream) in zip(TOPICS, product(asks, [False, True]), strict=True):
        messages: list[Any] = []
        for question in (f"Say one thing about {topic}.", "Is that so? Answer yes or no."):
            messages.append({"type": "message"} if ask is responses else {})
            messages[-1] |= {"role": "user", "content": question}
            replies.append(ask(url, model, messages, stream))
            messages.append(messages[-1] | {"role": "assistant", "content": replies[-1].text})
    return replies


def main(url: str, model: str) -> bool:
    with tempfile.TemporaryDirectory() as traces:
        with listening("record", "--upstream", url, "--out", traces) as proxy:
            real = converse(proxy, model)
        with serving(traces, *settings("provider.latency=none")) as mock:
            replayed = converse(mock, model)
    for theirs, ours in zip(real, replayed, strict=True):
        print(f"same     {theirs}" if ours == theirs else f"DIFFERS  {theirs}\nreplayed {ours}")
    return real == replayed


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
