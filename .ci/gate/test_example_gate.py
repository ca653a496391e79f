"""Changes the example agent as a pull request might, and reads the gate's verdict."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/support-agent"
# How often the unchanged agent is run. Set it to 100 to look for a false alarm.
RUNS = int(os.environ.get("GATE_RUNS", "3"))
# These failures are meant, so they stay out of the job's own summary.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")}
ENVIRONMENT["TZ"] = "UTC"

EXTRA_TOOL = '''
@function_tool
def find_store(town: str) -> str:
    """Find the nearest store, with its address and opening hours.

    Args:
        town: Where the customer is.
    """
    return town


TOOLS = [find_store, '''
CLOCK = "lambda context, agent: f\"It is {__import__('datetime').datetime.now():%s}.\\n{INSTRUCTIONS}\""
SIDE_CALL = """for question in options.questions:
        await Runner.run(Agent(name="title", model=MODEL, instructions="Give this chat a title."), question)
"""


class ExampleGate(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory())) / "agent"
        shutil.copytree(EXAMPLE, self.folder)

    def edit(self, file, old, new):
        path = self.folder / file
        text = path.read_text(encoding="utf-8")
        self.assertIn(old, text)
        path.write_text(text.replace(old, new, 1), encoding="utf-8")

    def gate(self, code):
        command = [
            os.environ["TOOLFARE"],
            "run",
            "--baseline",
            "baseline.json",
            "--",
            sys.executable,
            "agent.py",
        ]
        ran = subprocess.run(command, cwd=self.folder, env=ENVIRONMENT, capture_output=True, text=True)
        self.assertEqual(ran.returncode, code, ran.stdout + ran.stderr)
        if code == 1 and "Traceback" not in ran.stderr:
            verdict = ran.stdout[ran.stdout.index("Failed: ") :]
            self.assertLessEqual(len((verdict + ran.stderr).splitlines()), 24, verdict + ran.stderr)
        return json.loads((self.folder / "toolfare-out/comparison.json").read_bytes())

    def assert_fails_with(self, cause):
        finding = self.gate(1)["finding"]
        print(finding)
        self.assertRegex(finding, f"^Failed: {cause}")

    def test_the_unchanged_agent_always_passes_with_the_same_figures(self):
        first = self.gate(0)
        for _ in range(RUNS - 1):
            self.assertEqual(self.gate(0), first)

    def test_an_improvement_passes(self):
        self.edit("agent.py", " The money leaves at once, and this cannot be undone.", "")
        self.assertRegex(self.gate(0)["finding"], r"^Passed: .* description of refund_item: -\d+ tokens")

    def test_a_longer_description(self):
        self.edit("agent.py", "List a customer's orders", "List a customer's" + " old" * 100 + " orders")
        self.assert_fails_with(r"description of search_orders: \+100 tokens")

    def test_an_extra_tool(self):
        self.edit("agent.py", "\nTOOLS = [", EXTRA_TOOL)
        self.assert_fails_with("1 tool newly offered: find_store")

    def test_pretty_printed_results(self):
        self.edit("agent.py", 'separators=(",", ":")', "indent=2")
        self.assert_fails_with(r"results of get_order: \+")

    def test_a_timestamp_to_the_second(self):
        self.edit("agent.py", "=INSTRUCTIONS", "=" + CLOCK % "%Y-%m-%d %H:%M:%S")
        self.assert_fails_with("cache prefix now breaks in the system prompt, from trip to trip")

    def test_a_timestamp_to_the_microsecond(self):
        self.edit("agent.py", "=INSTRUCTIONS", "=" + CLOCK % "%Y-%m-%dT%H:%M:%S.%f")
        self.assert_fails_with("cache prefix now breaks in the system prompt, from trip to trip")

    def test_a_time_of_day_alone(self):
        self.edit("agent.py", "=INSTRUCTIONS", "=" + CLOCK % "%H:%M")
        self.assert_fails_with(
            "cache prefix now breaks in the system prompt, from conversation to conversation"
        )

    def lower_the_budget(self, turns):
        self.edit("agent.py", "MAX_TURNS = 6", f"MAX_TURNS = {turns}")
        self.edit("toolfare.toml", "max_tool_calls = 6", f"max_tool_calls = {turns}")
        self.assert_fails_with(f"tool budget lowered from 6 to {turns}")

    def test_a_budget_with_no_headroom(self):
        self.lower_the_budget(4)

    def test_a_budget_that_stops_the_agent(self):
        self.lower_the_budget(2)

    def test_a_tool_that_now_fails(self):
        self.edit("agent.py", "shop.STOCK[sku]", "shop.STOCK[sku.lower()]")
        self.assert_fails_with("check_stock now returns an error")

    def test_a_renamed_tool(self):
        self.edit("agent.py", "\nTOOLS = [", '\nget_order.name = "read_order"\nTOOLS = [')
        self.assert_fails_with("get_order is no longer offered, and read_order is new")

    def test_a_new_side_call(self):
        self.edit("agent.py", "for question in options.questions:\n", SIDE_CALL)
        self.assert_fails_with("new side call.*Give this chat a title")
