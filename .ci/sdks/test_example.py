"""The example agent, and so the OpenAI Agents SDK, against the mock."""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from servers import TOOLFARE, serving

EXAMPLE = Path(__file__).parents[2] / "examples/support-agent"
AGENT = [sys.executable, EXAMPLE / "agent.py"]
ENVIRONMENT = os.environ | {"OPENAI_API_KEY": "sk-test-CANARY", "OPENAI_AGENTS_DISABLE_TRACING": "1"}


class Example(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def toolfare(self, *arguments):
        command = [TOOLFARE, *arguments]
        ran = subprocess.run(command, cwd=self.folder, env=ENVIRONMENT, capture_output=True, text=True)
        self.assertEqual(ran.returncode, 0, ran.stderr)
        return ran.stdout

    def means(self):
        result = json.loads((self.folder / "toolfare-out/result.json").read_text(encoding="utf-8"))
        [variant] = result["variants"]
        metrics = ("tool_calls", "round_trips", "input_tokens", "output_tokens")
        return {metric: variant["per_conversation"][metric] for metric in metrics}

    def test_replay_gives_the_replies_and_usage_that_were_recorded(self):
        for name, flags in (("plain", []), ("streamed", ["--stream"])):
            with self.subTest(name):
                with serving(EXAMPLE, self.folder / "stand-in") as url:
                    printed = self.toolfare("record", "--upstream", url, "--out", name, "--", *AGENT, *flags)
                _, said = printed.split("\n", 1)
                for trace in (EXAMPLE / "traces").iterdir():
                    self.assertIn(json.loads(trace.read_bytes())["trips"][-1]["reply"]["text"], said)
                self.assertIn(said, self.toolfare("run", name, "--", *AGENT, *flags))

                seen = sum(map(int, re.findall(r"(\d+) tokens in", said)))
                measured = self.means()["input_tokens"]
                self.assertEqual((round(measured["mean"] * 3), measured["basis"]), (seen, "recorded"))

    def test_the_traces_are_what_the_agent_sends_with_its_tools_real_or_stubbed(self):
        self.toolfare("run", EXAMPLE)
        simulated = self.means()
        self.assertIn("REFUNDED", self.toolfare("run", EXAMPLE, "--", *AGENT))
        self.assertEqual(self.means(), simulated)
        self.assertNotIn("REFUNDED", self.toolfare("run", EXAMPLE, "--", *AGENT, "--stub"))
        self.assertEqual(self.means(), simulated)

    def test_each_conversation_can_have_a_run_of_its_own(self):
        said = self.toolfare("run", EXAMPLE, "--each", "--", *AGENT, "--stub")
        self.assertEqual(said.count("> Where is my tent?"), 1)
        self.assertAlmostEqual(self.means()["round_trips"]["mean"], (3 + 3 + 4) / 3)
