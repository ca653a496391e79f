#!/usr/bin/env python3
"""Predicts one arm of each set of paired runs from the other arm alone, and prints that table of the manual.

With --check it exits 1 if the manual holds another table, and with --write it puts this one there.

No default was set from a set of runs, except from AXI's. The rule on sifting saved results was added after
seeing its other eight tasks, so they are not wholly left out.
"""

import argparse
import csv
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig import ROOT, table_head, table_line

MANUAL = ROOT / "docs/method.md"
COLUMNS = ["Runs and change", "Figure", "Before", "Predicted", "Range", "Measured", "Error"]
NUMBER = re.compile(r"[-+]?\d[\d,.]*")
FIGURES = {
    "input_tokens": ("input tokens", "{:,.0f}"),
    "round_trips": ("trips", "{:.1f}"),
    "cost_usd": ("cost", "${:.3f}"),
}

# Means for a conversation, by the keys of FIGURES.
Means = dict[str, float]


@dataclass
class Run:
    means: Means
    # The best and the worst case, where the what-if gives them.
    ends: list[Means]


@dataclass
class Pair:
    name: str
    before: Run
    predicted: Run
    measured: Run
    figures: tuple[str, ...] = tuple(FIGURES)


@dataclass
class Bench:
    toolfare: Path
    pairs: Path
    agent: Path
    scratch: Path

    def run(self, inputs: list[Path], *settings: str) -> Run:
        flags = [word for setting in settings for word in ("--set", setting)]
        command = [self.toolfare, "run", *inputs, *flags, "--json", "--out", self.scratch / "out"]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
        if done.returncode != 0:
            sys.exit(done.stderr)
        variant = json.loads(done.stdout)["variants"][0]
        ends = [variant["range"][end]["means"] for end in ("best", "worst") if "range" in variant]
        return Run({key: variant["per_conversation"][key]["mean"] for key in FIGURES}, ends)

    def pair(self, name: str, source: list[Path], target: list[Path], *settings: str) -> Pair:
        return Pair(name, self.run(source), self.run(source, *settings), self.run(target))


def axi_github(bench: Bench) -> Iterator[Pair]:
    """Claude Code's own logs of 17 tasks. The defaults of code mode come from every other task by name."""

    def task(log: Path) -> str:
        return log.name.split("-run")[0]

    def arm(name: str, tasks: list[str]) -> list[Path]:
        return [log for log in sorted((bench.pairs / "axi-github" / name).iterdir()) if task(log) in tasks]

    every = sorted({task(log) for log in (bench.pairs / "axi-github/mcp-no-toolsearch").iterdir()})
    plain, search, code = "mcp-no-toolsearch", "mcp-with-toolsearch", "mcp-with-code-mode"
    for name, tasks, source, target, key in [
        ("AXI, code mode", every, plain, code, "code_mode"),
        ("… on the 8 tasks left out", every[1::2], plain, code, "code_mode"),
        ("… from the runs with tool search", every, search, code, "code_mode"),
        ("AXI, tool search", every, plain, search, "defer_tools"),
    ]:
        yield bench.pair(name, arm(source, tasks), arm(target, tasks), f"agent.{key}=true")


def scalekit(bench: Bench) -> Iterator[Pair]:
    """A file has a run's calls, results and total tokens. Each task counts once, by its median run."""

    def arm(name: str, tool_count: int) -> list[Path]:
        runs = [json.loads(file.read_text()) for file in sorted((bench.pairs / "scalekit" / name).iterdir())]
        paths = []
        for task in sorted({run["task_id"] for run in runs}):
            own = [run for run in runs if run["task_id"] == task]
            median = statistics.median_low(run["input_tokens"] for run in own)
            run = next(run for run in own if run["input_tokens"] == median)
            paths.append(rebuild(bench, run, tool_count, bench.scratch / f"{name}-{task}.json"))
        return paths

    # Its authors give 43 tools for the MCP server.
    source, target = arm("mcp", 43), arm("cli", 1)
    yield bench.pair("Scalekit, unused tools dropped", source, target, "agent.drop_unused_tools=true")


def rebuild(bench: Bench, run: dict[str, Any], tool_count: int, path: Path) -> Path:
    """Writes a trace of one call a trip. Input that its content does not explain goes to equal tools."""
    trips: list[dict[str, Any]] = [
        {
            "reply": {
                "calls": [{"id": f"c{nth}", "name": call["tool_name"], "arguments": call["tool_input"]}]
            },
            "results": [{"id": f"c{nth}", "name": call["tool_name"], "content": call["tool_output"] or "-"}],
        }
        for nth, call in enumerate(run["tool_calls"])
    ]
    trips.append({"reply": {"text": run["agent_output"]}})
    names = sorted({call["tool_name"] for call in run["tool_calls"]})
    names += [f"other_{nth}" for nth in range(len(names), tool_count)]

    def write(tokens: int) -> None:
        trips[0] |= {
            "protocol": "anthropic",
            "model": run["model"],
            "tools": [
                {"name": name, "description": f"⟦tool definitions: {tokens} tokens⟧"} for name in names
            ],
            "messages": [{"role": "user", "text": run["task_name"]}],
        }
        path.write_text(json.dumps({"toolfare_trace": 1, "trips": trips}))

    write(0)
    unexplained = run["input_tokens"] - bench.run([path]).means["input_tokens"]
    write(max(0, round(unexplained / len(trips) / len(names))))
    return path


def complexity_trap(bench: Bench) -> Iterator[Pair]:
    """A row has a run's turns and its mean prompt and reply. With no prices given, cost is left out.

    Its runs with summaries are left out too: those came by turns, and `compact_at` goes by tokens.
    """
    with (bench.pairs / "complexity-trap/swe-agent.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if int(row["turn_count"]) > 0]

    def arm(prefix: str, strategy: str) -> list[dict[str, str]]:
        return [row for row in rows if row["experiment"].startswith(prefix) and row["strategy"] == strategy]

    for name, prefix in [
        ("SWE-agent, 10 results kept: Gemini 2.5 Flash", "gemini_2.5_flash-agent"),
        ("… Qwen3-Coder", "local-Qwen3-Coder_480B_A35B"),
        ("… Qwen3-32B, thinking", "local-Qwen3-32B_thinking"),
    ]:
        raw, masked, folder = (
            arm(prefix, "Raw Agent"),
            arm(prefix, "Observation Masking"),
            bench.scratch / prefix,
        )
        first = min(float(row["mean_prompt_tokens"]) for row in raw)
        folder.mkdir()
        for nth, row in enumerate(raw):
            (folder / f"{nth}.json").write_text(json.dumps(growing_evenly(row, first)))
        turns = [(int(row["turn_count"]), float(row["mean_prompt_tokens"])) for row in masked]
        measured = {
            "input_tokens": statistics.mean(count * prompt for count, prompt in turns),
            "round_trips": statistics.mean(count for count, _ in turns),
        }
        # Without a window, since the even growth passes it where the real run did not.
        before = ("provider.context_window=100000000",)
        predicted = bench.run([folder], *before, "agent.clear_results_at=1", "agent.keep_results=10")
        yield Pair(name, bench.run([folder], *before), predicted, Run(measured, []), tuple(measured))


def growing_evenly(row: dict[str, str], first: float) -> dict[str, Any]:
    """A trace with the row's means, whose prompt starts at `first` and gains a reply and a result a trip."""
    turns, reply = int(row["turn_count"]), round(float(row["mean_completion_tokens"]))
    growth = 2 * (float(row["mean_prompt_tokens"]) - first) / max(1, turns - 1)
    result = f"⟦result: {max(1, round(growth - reply))} tokens⟧"
    trips: list[dict[str, Any]] = [
        {
            "reply": {
                "text": f"⟦reply: {reply} tokens⟧",
                "calls": [{"id": f"c{nth}", "name": "bash", "arguments": {}}],
            },
            "results": [{"id": f"c{nth}", "name": "bash", "content": result}],
            "usage": {"input": round(first + nth * growth), "output": reply},
        }
        for nth in range(turns)
    ]
    task = {"role": "user", "text": f"⟦task: {round(first)} tokens⟧"}
    trips[0] |= {
        "protocol": "openai-chat",
        "model": "gpt-4.1",
        "tools": [{"name": "bash"}],
        "messages": [task],
    }
    return {"toolfare_trace": 1, "trips": trips}


def langchain(bench: Bench) -> Iterator[Pair]:
    """Records each arm now. A provider of its own for each keeps their caches apart."""

    def arm(change: str) -> list[Path]:
        out, serve = bench.scratch / f"langchain-{change}", [sys.executable, bench.agent / "upstream.py", "0"]
        with subprocess.Popen(list(map(str, serve)), stdout=subprocess.PIPE, text=True) as provider:
            try:
                url = provider.stdout.readline().strip() if provider.stdout else ""
                agent = [sys.executable, bench.agent / "lc.py"]
                command = [bench.toolfare, "record", "--upstream", url, "--out", out, "--", *agent]
                variables = os.environ | {"CHANGE": change, "OPENAI_API_KEY": "made-up-key"}
                subprocess.run(list(map(str, command)), env=variables, capture_output=True, check=True)
            finally:
                provider.kill()
        return [out]

    plain, cleared, summarised, cut = map(arm, ["plain", "clear", "sum", "sum,cut"])
    yield bench.pair("LangChain, results cleared", plain, cleared, "agent.clear_results_at=15000")
    yield bench.pair("… summaries", plain, summarised, "agent.compact_at=20000")
    yield bench.pair("… results cut, with summaries", summarised, cut, "agent.result_max_chars=2000")


SETS: list[Callable[[Bench], Iterator[Pair]]] = [axi_github, scalekit, complexity_trap, langchain]


def lines(pair: Pair) -> Iterator[str]:
    name = pair.name
    for key in pair.figures:
        label, form = FIGURES[key]
        before, predicted, measured = (run.means[key] for run in (pair.before, pair.predicted, pair.measured))
        ends = sorted(end[key] for end in pair.predicted.ends)
        figures = [form.format(before), form.format(predicted), " to ".join(map(form.format, ends)) or "none"]
        error = f"{round((predicted / measured - 1) * 100):+}%"
        yield table_line([name, label, *figures, form.format(measured), error])
        name = ""


def agrees(stored: str, table: str) -> bool:
    """Within 1%, or one in the last digit: each recording of the LangChain agent has ids of its own."""

    def is_near(old: str, new: str) -> bool:
        was, now = (int(re.sub("[,.]", "", number)) for number in (old, new))
        return abs(was - now) <= max(1, abs(now) / 100)

    pairs = zip(NUMBER.findall(stored), NUMBER.findall(table), strict=False)
    return NUMBER.split(stored) == NUMBER.split(table) and all(is_near(*pair) for pair in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", type=Path, help="a folder with a folder for each set")
    parser.add_argument(
        "agent", type=Path, help="a folder with the LangChain agent and its scripted provider"
    )
    parser.add_argument(
        "--toolfare", type=Path, default=Path("toolfare"), help="default: the one on the PATH"
    )
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--check", action="store_true", help="compare with the manual")
    action.add_argument("--write", action="store_true", help="rewrite the manual's table")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(options.toolfare, options.pairs, options.agent, Path(scratch))
        rows = [line for pairs in SETS for pair in pairs(bench) for line in lines(pair)]
    table = "\n".join([table_head(COLUMNS, None), *rows])
    print(table)
    before, start, rest = MANUAL.read_text().partition(table_line(COLUMNS))
    stored, gap, after = (start + rest).partition("\n\n")
    if options.write and start:
        MANUAL.write_text(before + table + gap + after)
    elif (options.check or options.write) and not agrees(stored, table):
        sys.exit(f"{MANUAL} lacks this table; --write puts it in place of one with the same heading")


if __name__ == "__main__":
    main()
