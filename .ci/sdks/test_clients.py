"""Each official client finishes the tool loop of weather.json: served, recorded, and replayed.

A loop yields (text, input tokens, of which cached, output tokens) for each reply.
"""

import json
import subprocess
import tempfile
import unittest
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import anthropic
import ollama
import openai
from google import genai

from servers import listening, serving

HERE = Path(__file__).parent
TRACE = json.loads((HERE / "weather.json").read_text(encoding="utf-8"))
FIRST = TRACE["trips"][0]
SYSTEM, TOOL, QUESTION = FIRST["system"][0], FIRST["tools"][0], FIRST["messages"][0]["text"]
KEY = "sk-test-CANARY"
USER = {"role": "user", "content": QUESTION}


def weather(city):
    return {"celsius": {"Zürich": 11, "東京": 19}[city]}


def result_text(arguments):
    return json.dumps(weather(**arguments), separators=(",", ":"))


def chat(url, model, stream):
    with openai.OpenAI(base_url=f"{url}/v1", api_key=KEY) as client:
        messages = [{"role": "system", "content": SYSTEM}, USER]
        request = {"model": model, "messages": messages, "tools": [{"type": "function", "function": TOOL}]}
        while True:
            if stream:
                with client.chat.completions.stream(
                    **request, stream_options={"include_usage": True}
                ) as events:
                    reply = events.get_final_completion()
            else:
                reply = client.chat.completions.create(**request)
            message, usage = reply.choices[0].message, reply.usage
            cached = usage.prompt_tokens_details.cached_tokens
            yield message.content, usage.prompt_tokens, cached, usage.completion_tokens
            if not message.tool_calls:
                return
            messages.append(message)
            for call in message.tool_calls:
                content = result_text(json.loads(call.function.arguments))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": content})


def responses(url, model, stream, stored=False, socket=False):
    with (
        openai.OpenAI(base_url=f"{url}/v1", api_key=KEY) as client,
        client.responses.connect() if socket else nullcontext() as connection,
    ):
        tools = [{"type": "function", **TOOL, "strict": False}]
        request = {"model": model, "instructions": SYSTEM, "input": [USER], "tools": tools}
        while True:
            if connection:
                connection.response.create(**request)
                reply = next(it for it in connection if it.type in ("response.completed", "error")).response
            elif stream:
                with client.responses.stream(**request) as events:
                    reply = events.get_final_response()
            else:
                reply = client.responses.create(**request)
            usage = reply.usage
            cached = usage.input_tokens_details.cached_tokens
            yield reply.output_text, usage.input_tokens, cached, usage.output_tokens
            results = [
                {
                    "type": "function_call_output",
                    "call_id": call.call_id,
                    "output": result_text(json.loads(call.arguments)),
                }
                for call in reply.output
                if call.type == "function_call"
            ]
            if not results:
                return
            if stored:
                request |= {"previous_response_id": reply.id, "input": results}
            else:
                request["input"] += [*reply.output, *results]


def claude(url, model, stream):
    with anthropic.Anthropic(base_url=url, api_key=KEY) as client:
        tools = [
            {"name": TOOL["name"], "description": TOOL["description"], "input_schema": TOOL["parameters"]}
        ]
        request = {"model": model, "max_tokens": 500, "system": SYSTEM, "messages": [USER], "tools": tools}
        while True:
            if stream:
                with client.messages.stream(**request) as events:
                    reply = events.get_final_message()
            else:
                reply = client.messages.create(**request)
            usage, cached = reply.usage, reply.usage.cache_read_input_tokens
            yield reply.content[0].text, usage.input_tokens + cached, cached, usage.output_tokens
            if reply.stop_reason != "tool_use":
                return
            results = [
                {"type": "tool_result", "tool_use_id": call.id, "content": result_text(call.input)}
                for call in reply.content[1:]
            ]
            request["messages"] += [
                {"role": "assistant", "content": reply.content},
                {"role": "user", "content": results},
            ]


def gemini(url, model, stream):
    with genai.Client(api_key=KEY, http_options={"base_url": url}) as client:
        tool = {
            "name": TOOL["name"],
            "description": TOOL["description"],
            "parameters_json_schema": TOOL["parameters"],
        }
        config = {"system_instruction": SYSTEM, "tools": [{"function_declarations": [tool]}]}
        session, message = client.chats.create(model=model, config=config), QUESTION
        while message:
            chunks = list(session.send_message_stream(message)) if stream else [session.send_message(message)]
            parts = [part for chunk in chunks for part in chunk.parts or []]
            text, usage = "".join(part.text or "" for part in parts), chunks[-1].usage_metadata
            yield (
                text,
                usage.prompt_token_count,
                usage.cached_content_token_count or 0,
                usage.candidates_token_count,
            )
            calls = [part.function_call for part in parts if part.function_call]
            message = [
                genai.types.Part.from_function_response(name=call.name, response=weather(**call.args))
                for call in calls
            ]


def local(url, model, stream):
    with ollama.Client(url) as client:
        messages = [{"role": "system", "content": SYSTEM}, USER]
        while True:
            reply = client.chat(
                model, messages, tools=[{"type": "function", "function": TOOL}], stream=stream
            )
            chunks = list(reply) if stream else [reply]
            text = "".join(chunk.message.content for chunk in chunks)
            yield text, chunks[-1].prompt_eval_count, None, chunks[-1].eval_count
            calls = [call for chunk in chunks for call in chunk.message.tool_calls or []]
            if not calls:
                return
            messages.append({"role": "assistant", "content": text, "tool_calls": calls})
            for call in calls:
                content = result_text(call.function.arguments)
                messages.append({"role": "tool", "tool_name": call.function.name, "content": content})


def node(api, url, model, stream):
    task = {"api": api, "url": url, "key": KEY, "model": model, "stream": stream}
    task |= {"system": SYSTEM, "tool": TOOL, "user": USER}
    printed = subprocess.check_output(["node", HERE / "openai-loop.cjs", json.dumps(task)])
    return map(tuple, json.loads(printed))


class ToolLoops(unittest.TestCase):
    def check(self, loop, protocol, model, resumes=True):
        cached = (None, None) if protocol == "ollama" else (0, 1920)
        expected = [
            ("Let me look.", 2003, cached[0], 41),
            ("東京 is warmer: 19 °C against 11 °C in Zürich.", 2111, cached[1], 23),
        ]
        trips = [FIRST | {"protocol": protocol, "model": model}, *TRACE["trips"][1:]]
        for stream in (False, True):
            with self.subTest(stream=stream), tempfile.TemporaryDirectory() as folder:
                trace, recorded, out = (Path(folder, name) for name in ("trace.json", "recorded", "out"))
                trace.write_text(json.dumps(TRACE | {"trips": trips}))
                with serving(trace, out) as upstream:
                    self.assertEqual(list(loop(upstream, model, stream)), expected, "served")
                    with listening("record", "--upstream", upstream, "--out", recorded) as proxy:
                        self.assertEqual(list(loop(proxy, model, stream)), expected, "recorded")
                with serving(recorded, out) as url:
                    self.assertEqual(list(loop(url, model, stream)), expected, "replayed")
                if resumes:
                    # The upstream has stopped, so each reply must be reused.
                    with listening("record", "--upstream", upstream, "--out", recorded, "--resume") as proxy:
                        self.assertEqual(list(loop(proxy, model, stream)), expected, "resumed")
                [conversation] = recorded.iterdir()
                self.assertNotIn(b"CANARY", conversation.read_bytes())

    def test_openai_chat(self):
        self.check(chat, "openai-chat", "gpt-4o")

    def test_openai_responses(self):
        self.check(responses, "openai-responses", "gpt-4o")

    def test_openai_responses_with_previous_response_id(self):
        self.check(partial(responses, stored=True), "openai-responses", "gpt-4o")

    def test_openai_responses_over_a_websocket(self):
        self.check(partial(responses, stored=True, socket=True), "openai-responses", "gpt-4o", resumes=False)

    def test_anthropic(self):
        self.check(claude, "anthropic", "claude-sonnet-4-6")

    def test_google_genai(self):
        self.check(gemini, "gemini", "gemini-2.5-flash")

    def test_ollama(self):
        self.check(local, "ollama", "qwen3:8b")

    def test_npm_openai_chat(self):
        self.check(partial(node, "chat"), "openai-chat", "gpt-4o")

    def test_npm_openai_responses(self):
        self.check(partial(node, "responses"), "openai-responses", "gpt-4o")
