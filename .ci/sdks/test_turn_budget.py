"""The `turns` budget rule against `max_turns` of the OpenAI Agents SDK."""

import asyncio
import itertools
import json
import subprocess
import tempfile
import unittest
from pathlib import Path

from agents import Agent, MaxTurnsExceeded, OpenAIResponsesModel, RunConfig, RunHooks, Runner, function_tool
from openai import AsyncOpenAI

from servers import TOOLFARE, listening, serving

# For each user turn, the width of each round. Only a wide round tells turns from calls.
SHAPES = {"no-calls": [[]], "wide": [[4]], "mixed": [[1, 3, 2]], "two-questions": [[2], [1, 2]]}
LIMITS = range(1, 6)
SWEEP = ["--over", f"agent.max_tool_calls={LIMITS[0]}..{LIMITS[-1]}", "--set", "agent.budget_rule=turns"]


@function_tool
def find(item: int) -> str:
    return f"Item {item} is in stock."


def question(turn):
    return {"role": "user", "content": f"Question {turn}"}


def trace(shape):
    trips, items = [], itertools.count()
    for turn, widths in enumerate(shape):
        opening = len(trips)
        for width in widths:
            ids = {f"call_{item}": item for item in itertools.islice(items, width)}
            calls = [{"id": id_, "name": "find", "arguments": {"item": item}} for id_, item in ids.items()]
            results = [{"id": id_, "content": f"Item {item} is in stock."} for id_, item in ids.items()]
            trips.append({"reply": {"calls": calls}, "results": results})
        trips.append({"reply": {"text": f"Answer {turn}"}})
        trips[opening]["messages"] = [{"role": "user", "text": question(turn)["content"]}]
    tool = {"name": "find", "parameters": find.params_json_schema}
    trips[0] |= {"protocol": "openai-responses", "model": "gpt-5.4-mini", "tools": [tool]}
    return {"toolfare_trace": 1, "trips": trips}


class Counts(RunHooks):
    trips = calls = 0

    async def on_llm_end(self, *_):
        self.trips += 1

    async def on_tool_end(self, *_):
        self.calls += 1


async def converse(url, turns, limit):
    """Whether the SDK finished, and the trips and calls that it made."""
    counts, history, config = Counts(), [], RunConfig(tracing_disabled=True)
    async with AsyncOpenAI(base_url=f"{url}/v1", api_key="sk-test", max_retries=0) as client:
        agent = Agent(name="finder", model=OpenAIResponsesModel("gpt-5.4-mini", client), tools=[find])
        try:
            for turn in range(turns):
                asked = [*history, question(turn)]
                result = await Runner.run(agent, asked, max_turns=limit, hooks=counts, run_config=config)
                history = result.to_input_list()
        except MaxTurnsExceeded:
            return False, counts.trips, counts.calls
    return True, counts.trips, counts.calls


def predicted(point):
    [variant] = point["variants"]
    trips, calls = (variant["per_conversation"][metric]["mean"] for metric in ("round_trips", "tool_calls"))
    return variant["outcomes"].get("completed") == 1, trips, calls


class TurnBudget(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name):
        path = self.folder / f"{name}.json"
        path.write_text(json.dumps(trace(SHAPES[name])), encoding="utf-8")
        return path

    def sweep(self, traces):
        command = [TOOLFARE, "sweep", traces, *SWEEP, "--json"]
        return json.loads(subprocess.check_output(command, cwd=self.folder, stderr=subprocess.DEVNULL))

    def test_the_sdk_stops_where_the_sweep_says_at_every_limit(self):
        for name, shape in SHAPES.items():
            with self.subTest(name):
                path = self.write(name)
                with serving(path, self.folder / "out") as url:
                    real = [asyncio.run(converse(url, len(shape), limit)) for limit in LIMITS]
                sweep = self.sweep(path)
                self.assertEqual([predicted(point) for point in sweep["points"]], real)
                lowest = next(limit for limit, (finished, *_) in zip(LIMITS, real, strict=True) if finished)
                self.assertEqual(sweep["budget_curves"][0]["highest_need"], lowest)

    def test_a_recording_that_the_sdk_cut_short_needs_more_than_its_limit(self):
        recorded = self.folder / "recorded"
        with (
            serving(self.write("mixed"), self.folder / "out") as upstream,
            listening("record", "--upstream", upstream, "--out", recorded) as url,
        ):
            self.assertEqual(asyncio.run(converse(url, turns=1, limit=2)), (False, 2, 4))
        sweep = self.sweep(recorded)
        self.assertIn("Record again with a limit of more than 2 turns", sweep["finding"])
        [curve] = sweep["budget_curves"]
        self.assertEqual([at["finishing"]["share"] for at in curve["limits"]], [0] * len(LIMITS))
