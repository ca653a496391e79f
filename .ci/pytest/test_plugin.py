"""Runs suites of tests with the installed wheel, as their authors would."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
import unittest
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MANUAL = (Path(__file__).parents[2] / "docs/guides/pytest.md").read_text()
KEY = "sk-test-CANARY"
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
# The framework takes seconds to compile.
ENVIRONMENT.pop("PYTHONDONTWRITEBYTECODE", None)
# A shell's background job ignores Ctrl-C, and would pass that on to the pytest that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)

AGENT = '''
from agents import Agent, OpenAIResponsesModel, function_tool, set_tracing_disabled
from openai import AsyncOpenAI

set_tracing_disabled(True)
model = OpenAIResponsesModel("gpt-4.1", AsyncOpenAI())


@function_tool
def get_order(order: str) -> str:
    """Read one order."""
    return f"Order {order} left the depot on Monday."


clerk = Agent(name="clerk", model=model, instructions="You refund orders.", tools=[get_order])
tracker = Agent(name="tracker", model=model, instructions="You track parcels.", tools=[get_order])
'''
TRACKING = """

@pytest.mark.toolfare
@pytest.mark.asyncio
@pytest.mark.parametrize("question", ["Where is 202?", "Where is 303?"], ids=["near", "../Far: away?"])
async def test_tracking(question):
    assert "Done" in (await Runner.run(tracker, question)).final_output
"""
BARE = """
import json, os, time, unittest, urllib.request
import pytest

def ask(text, url=None):
    body = json.dumps({"model": "gpt-4.1", "input": text}).encode()
    return urllib.request.urlopen((url or os.environ["OPENAI_BASE_URL"]) + "/responses", body).read()
"""


class Provider(BaseHTTPRequestHandler):
    """Calls the first tool, if there is one, and then answers. It bills a token for every four bytes."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        request, name = json.loads(body), uuid.uuid4().hex
        items = [{"content": request["input"]}] if isinstance(request["input"], str) else request["input"]
        self.server.calls.append((items[0]["content"], len(body) // 4))
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        if request.get("tools") and len(items) == 1:
            item = {"type": "function_call", "call_id": f"call_{name}", "arguments": '{"order": "1"}'}
            item["name"] = request["tools"][0]["name"]
        usage = {"input_tokens": len(body) // 4, "output_tokens": 9, "total_tokens": len(body) // 4 + 9}
        reply = {"id": f"resp_{name}", "object": "response", "status": "completed", "model": "gpt-4.1"}
        data = json.dumps({**reply, "output": [{"id": f"item_{name}", **item}], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Plugin(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.provider = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Provider))
        self.provider.calls = self.calls = []
        threading.Thread(target=self.provider.serve_forever, daemon=True).start()
        self.addCleanup(self.provider.shutdown)
        self.url = f"http://127.0.0.1:{self.provider.server_port}"
        self.record = f"--toolfare-record={self.url}"

    def start(self, *arguments):
        self.calls.clear()
        key = {"OPENAI_API_KEY": KEY} if "--toolfare-record" in " ".join(arguments) else {}
        command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *arguments]
        # An edit within the second would not be seen in cached bytecode.
        for cached in self.folder.glob("__pycache__/*"):
            cached.unlink()
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "start_new_session": True}
        return subprocess.Popen(command, cwd=self.folder, env=ENVIRONMENT | key, text=True, **options)

    def pytest(self, outcome, *arguments):
        printed = self.start(*arguments).communicate(timeout=300)[0]
        self.assertRegex(printed.splitlines()[-1], rf"= {outcome}(, \d+ warnings?)? in ", printed)
        return printed

    def edit(self, file, old, new):
        text = (self.folder / file).read_text()
        self.assertIn(old, text)
        (self.folder / file).write_text(text.replace(old, new))

    def files(self):
        paths = (path for path in self.folder.glob("recordings/**/*.json") if ".unfinished" not in path.parts)
        return {str(path.relative_to(self.folder)): path.read_text() for path in paths}

    def test_a_suite_is_recorded_gated_accepted_and_recorded_again(self):
        (self.folder / "shop.py").write_text(AGENT)
        example = re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1]
        (self.folder / "test_shop.py").write_text(
            example.replace("import clerk", "import clerk, tracker") + TRACKING
        )
        commands = re.findall(r"^pytest.*", MANUAL.replace("https://api.openai.com", self.url), re.MULTILINE)
        record, gate, accept = (shlex.split(line, comments=True)[1:] for line in commands)

        self.pytest("3 passed", *record)
        self.assertEqual(len(self.calls), 6)
        billed, recorded = sum(tokens for _, tokens in self.calls), self.files()
        self.assertEqual(len(recorded), 6)
        self.assertNotIn(KEY, str(recorded))
        for arguments in [gate, ["-n", "2"]]:
            printed = self.pytest("3 passed", *arguments)
            # gpt-4.1 costs $2 a million tokens in, and $8 out.
            self.assertRegex(
                printed, rf"\${(billed * 2 + 6 * 9 * 8) / 1e6:.5f} +{billed:,} +6 +recorded +all 3"
            )
            self.assertEqual(self.calls, [])
        self.pytest("1 passed, 2 deselected", "-k", "near")
        self.assertEqual(self.calls, [])

        self.edit("test_shop.py", "Where is 303?", "Where is 404?")
        self.assertIn(
            "user's message is not the baseline's", self.pytest("1 failed, 2 passed", *record, "-n", "2")
        )
        self.assertEqual([question for question, _ in self.calls], ["Where is 404?"] * 2)
        untouched = {name: text for name, text in recorded.items() if "Far" not in name}
        self.assertEqual(untouched, {name: text for name, text in self.files().items() if "Far" not in name})
        self.pytest("1 passed, 2 deselected", "-k", "away", *accept)

        self.edit("shop.py", "You refund orders.", "You refund orders." + " Always say sorry." * 20)
        printed = self.pytest("1 failed, 2 passed")
        self.assertRegex(printed, r"_ test_refund _+\nFailed: .*system prompt: \+\d+ tokens")
        self.assertIn("--toolfare-accept", printed)
        self.pytest("1 passed, 2 deselected", "-k", "refund", *accept)
        self.pytest("1 passed, 2 deselected", "-k", "refund")
        self.assertEqual(self.calls, [])

    def test_a_new_recording_of_the_same_task_cannot_hide_a_rise(self):
        test = '@pytest.mark.toolfare\ndef test_it(): ask("Hello")\n'
        (self.folder / "test_it.py").write_text(BARE + test)
        self.pytest("1 passed", self.record)
        self.edit("test_it.py", '"input": text', '"input": text, "instructions": "Be kind. " * 50')
        self.assertIn("system prompt", self.pytest("1 failed", self.record))
        self.assertEqual(len(self.calls), 1)
        self.edit(
            "test_it.py", "mark.toolfare", 'mark.toolfare("input_tokens=+5000%", cost_usd=["+5000%", 1])'
        )
        self.pytest("1 passed")

    def test_a_new_recording_of_another_question_is_held_to_the_baseline(self):
        test = '@pytest.mark.toolfare\ndef test_it(): ask("Where is my order 202?")\n'
        (self.folder / "test_it.py").write_text(BARE + test)
        self.pytest("1 passed", self.record)
        self.edit("test_it.py", "202", "203")
        self.assertRegex(self.pytest("1 passed"), r"test_it; .*other content, of the same size")
        self.edit("test_it.py", '203?"', '203?" + " Be kind." * 50')
        self.assertIn("--toolfare-accept", self.pytest("1 failed", self.record))
        self.pytest("1 failed")
        self.pytest("1 passed", "--toolfare-accept")
        self.pytest("1 passed")

    def test_a_time_that_was_read_before_the_test_began_breaks_the_cache_too(self):
        prompt = 'RULES = "Be kind to everyone. " * 500\ntime.sleep(0)\n'
        test = '@pytest.mark.toolfare\ndef test_it(): ask("Hello")\n'
        source = BARE.replace('"input": text', '"input": text, "instructions": RULES') + prompt + test
        (self.folder / "test_it.py").write_text(source)
        self.pytest("1 passed", self.record)
        self.edit("test_it.py", "time.sleep(0)", 'RULES = f"Now: {time.time()}\\n{RULES}"; time.sleep(1.1)')
        self.assertRegex(self.pytest("1 failed"), r"at\s+a\s+timestamp")

    def test_only_a_test_that_passes_is_recorded_or_accepted(self):
        tests = """
@pytest.fixture(scope="session")
def url(): return os.environ["OPENAI_BASE_URL"]

@pytest.fixture
def greeted(): ask("Hello")

def test_unmarked(url):
    assert "OPENAI_BASE_URL" not in os.environ
    with pytest.raises(urllib.error.HTTPError, match="400"): ask("Unmarked", url)

@pytest.mark.toolfare
def test_fixtures(url, greeted): ask("Shared", url)

@pytest.mark.toolfare
def test_skipped(): pytest.skip("not today")

@pytest.mark.toolfare
class TestCase(unittest.TestCase):
    def test_fails(self): self.assertIn(b"Undone", ask("Fail"))
"""
        (self.folder / "test_it.py").write_text(BARE + tests)
        outcome = "1 failed, 2 passed, 1 skipped"
        self.assertIn("b'Undone' not found", self.pytest(outcome, self.record))
        self.assertEqual([question for question, _ in self.calls], ["Hello", "Shared", "Fail"])
        recorded = self.files()
        self.assertEqual({Path(name).parts[2] for name in recorded}, {"test_fixtures"})
        self.assertIn("There is no recording in recordings/test_it/TestCase.test_fails", self.pytest(outcome))
        self.edit("test_it.py", 'ask("Shared", url)', 'ask("Shared", url); assert 1 == 2')
        self.edit("test_it.py", '"input": text', '"input": text, "instructions": "Be kind."')
        self.assertIn(
            "assert 1 == 2", self.pytest("1 failed, 3 deselected", "-k", "fixtures", "--toolfare-accept")
        )
        self.assertEqual(self.files(), recorded)

    def test_ctrl_c_keeps_the_recording_and_what_was_paid_for(self):
        (self.folder / "test_it.py").write_text(BARE + '@pytest.mark.toolfare\ndef test_it(): ask("One")\n')
        self.pytest("1 passed", self.record)
        recorded, waiting = self.files(), '; print("asked", flush=True); time.sleep(300)'
        self.edit("test_it.py", 'ask("One")', 'ask("Two")' + waiting)
        with self.start(self.record, "-s") as process:
            next(line for line in process.stdout if "asked" in line)
            os.killpg(process.pid, signal.SIGINT)
            self.assertIn("KeyboardInterrupt", process.stdout.read())
        self.assertEqual(self.files(), recorded)
        self.edit("test_it.py", waiting, "")
        self.pytest("1 passed", self.record, "--toolfare-accept")
        self.assertEqual(self.calls, [])
