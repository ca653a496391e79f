#!/usr/bin/env python3
"""Measures time and peak memory on recordings of real size, and prints that table of docs/performance.md.

Time runs from launch to exit, and memory is the peak resident size. A command that takes under 2 s is run
five times, and the medians count. `inputs.py` describes the recordings.

Needs Linux, and 1 GB in the temporary folder. Exits 1 if a command fails or, at full scale, misses a target.
"""

import argparse
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import inputs
from rig import VERDICTS, Command, add_builds, build, in_turns, megabytes, table_head, table_line

ROUNDS = 5
# A longer run is steady enough, and is not repeated.
SHORT_SECONDS = 2
MOST_GROWTH = 12
MOST_RESULT_MEGABYTES = 20


@dataclass
class Spent:
    seconds: float
    megabytes: float
    # Why the command did not finish its work, if it did not.
    failure: str = ""

    def __str__(self) -> str:
        return self.failure or f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


@dataclass
class Row:
    work: str
    target: str
    # None where there is no target.
    is_met: bool | None
    failed: bool
    # This build's, and then the other's, if any.
    figures: list[str]
    ratio: str = ""


@dataclass
class Bench:
    binaries: list[Path]
    folder: Path
    scale: float
    most_seconds: float
    most_megabytes: float

    def make(self, name: str, pieces: inputs.Pieces, usual: int) -> tuple[Path, int]:
        size = max(2, round(usual * self.scale))
        inputs.write(self.folder / name, pieces, size)
        return self.folder / name, size

    def result(self, build: int) -> Path:
        return self.folder / str(build) / "toolfare-out/result.json"

    def once(self, build: int, arguments: Command) -> Spent:
        folder, log = self.folder / str(build), self.folder / "errors.log"
        folder.mkdir(exist_ok=True)
        command, began = list(map(str, [self.binaries[build], *arguments])), time.monotonic()
        with log.open("wb") as errors:
            process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        ended, failure = threading.Event(), ""

        def watch() -> None:
            nonlocal failure
            while not failure and not ended.wait(0.1):
                if time.monotonic() - began > self.most_seconds:
                    failure = f"stopped after {self.most_seconds:g} s"
                elif megabytes(process.pid, "VmRSS") > self.most_megabytes:
                    failure = f"stopped over {self.most_megabytes:,.0f} MB"
            if failure:
                os.kill(process.pid, signal.SIGKILL)

        threading.Thread(target=watch, daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.monotonic() - began, os.waitstatus_to_exitcode(status)
        ended.set()
        if process.returncode and not failure:
            failure = f"exit {process.returncode}"
            sys.stderr.write(log.read_text()[-2000:])
        return Spent(seconds, usage.ru_maxrss * 1024 / 1e6, failure)

    def measure(self, *arguments: object) -> list[Spent]:
        """The medians of each build."""
        runs: list[list[Spent]] = [[] for _ in self.binaries]
        for index in in_turns(range(len(runs)), ROUNDS):
            if not any(run.failure or run.seconds > SHORT_SECONDS for run in runs[index]):
                runs[index].append(self.once(index, arguments))
        return [
            Spent(
                statistics.median(run.seconds for run in each),
                statistics.median(run.megabytes for run in each),
                each[-1].failure,
            )
            for each in runs
        ]

    def measure_run(self, recording: Path, trips: int, *flags: str) -> list[Spent]:
        """Stopping early is quicker than finishing, so a run must have made every trip."""
        for index in range(len(self.binaries)):
            self.result(index).unlink(missing_ok=True)
        found = self.measure("run", recording, *flags)
        # A child's peak memory starts from its parent's, so another process reads the result.
        with ProcessPoolExecutor(1) as reader:
            for index, spent in enumerate(found):
                if (
                    not spent.failure
                    and (made := reader.submit(trips_in, self.result(index)).result()) != trips
                ):
                    spent.failure = f"made {made:,} of {trips:,} trips"
        return found


def trips_in(result: Path) -> int:
    variant = json.loads(result.read_text())["variants"][0]
    made: float = variant["per_conversation"]["round_trips"]["mean"] * variant["conversations"]
    return round(made)


def row(work: str, found: list[Spent], seconds: float | None = None, memory: float | None = None) -> Row:
    ours, other = found[0], found[-1]
    limits = [(ours.seconds, seconds, "s"), (ours.megabytes, memory, "MB")]
    within = {f"{most:,g} {unit}": spent < most for spent, most, unit in limits if most}
    ratio = f"{other.seconds / ours.seconds:.1f} x time, {other.megabytes / ours.megabytes:.1f} x memory"
    return Row(
        work,
        f"under {' and '.join(within)}" if within else "",
        all(within.values()) if within else None,
        bool(ours.failure),
        [str(spent) for spent in found],
        "" if ours.failure or other.failure else ratio,
    )


def growth_row(work: str, short: list[Spent], long: list[Spent]) -> Row:
    builds = list(zip(short, long, strict=True))
    failed = [bool(a.failure or b.failure) for a, b in builds]
    growths = [(b.seconds / a.seconds, b.megabytes / a.megabytes) for a, b in builds]
    figures = [
        "unknown" if unknown else f"{seconds:.1f} x time, {memory:.1f} x memory"
        for unknown, (seconds, memory) in zip(failed, growths, strict=True)
    ]
    return Row(work, f"at most {MOST_GROWTH} x", max(growths[0]) <= MOST_GROWTH, failed[0], figures)


def trips(bench: Bench) -> Iterator[Row]:
    short, few = bench.make("short.json", inputs.small_trips, 2_000)
    long, many = bench.make("long.json", inputs.small_trips, 20_000)
    # The long one outgrows every model's window, and would stop early.
    wide = ("--set", "provider.context_window=100000000")
    inspected = bench.measure("inspect", short, *wide), bench.measure("inspect", long, *wide)
    ran = bench.measure_run(short, few, *wide), bench.measure_run(long, many, *wide)
    for command, seconds, (on_short, on_long) in ("inspect", 2, inspected), ("run", 0.5, ran):
        yield row(f"`{command}`, {few:,} trips", on_short, seconds, 150)
        yield row(f"`{command}`, {many:,} trips", on_long)
        yield growth_row(f"`{command}`, from {few:,} to {many:,}", on_short, on_long)


def plan(bench: Bench) -> Iterator[Row]:
    recording, count = bench.make("planned.json", inputs.small_trips, 200)
    yield row(f"`plan`, {count:,} trips", bench.measure("plan", recording, "--slo", "p95=1h"), 5)


def cached(bench: Bench) -> Iterator[Row]:
    recording, count = bench.make("cached.json", inputs.cached_trips, 500)
    size = (
        f"{count:,} cached trips up to {inputs.OPENING_TOKENS + inputs.ROUND_TOKENS * (count - 1):,} tokens"
    )
    yield row(f"`inspect`, {size}", bench.measure("inspect", recording))
    yield row(f"`run`, {size}", bench.measure_run(recording, count))


def spans(bench: Bench) -> Iterator[Row]:
    recording, count = bench.make("spans.jsonl", inputs.spans, 1_000_000)
    yield row(f"`inspect`, {count:,} spans", bench.measure("inspect", recording), 20, 1000)
    yield row(f"`run`, {count:,} spans", bench.measure_run(recording, count), 20, 1000)
    results = map(bench.result, range(len(bench.binaries)))
    sizes = [result.stat().st_size / 1e6 if result.exists() else 0 for result in results]
    figures = [f"{size:.1f} MB" if size else "none" for size in sizes]
    target, is_met = f"under {MOST_RESULT_MEGABYTES} MB", sizes[0] < MOST_RESULT_MEGABYTES
    yield Row("Its `result.json`", target, is_met, not sizes[0], figures)
    yield row("`report` of that", bench.measure("report", "toolfare-out/result.json", "--out", "reopened"))


CASES = {"trips": trips, "plan": plan, "cached": cached, "spans": spans}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; default: all")
    add_builds(parser)
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the size of every recording")
    parser.add_argument("--timeout", type=float, default=40, help="stops a command after these seconds")
    parser.add_argument("--memory", type=float, default=4000, help="stops a command over these MB")
    parsed = parser.parse_args()
    for case in set(parsed.cases) - set(CASES):
        parser.error(f"there is no case called {case}")
    return parsed


def main() -> int:
    asked = arguments()
    binaries = [asked.toolfare or build(), *filter(None, [asked.against])]
    # The targets are for two cores, and every child inherits these.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    all_hold = True
    print(table_head(["Work", "toolfare", "Target", "Holds"], asked.against), flush=True)
    for name in asked.cases or CASES:
        with tempfile.TemporaryDirectory() as folder:
            for made in CASES[name](Bench(binaries, Path(folder), asked.scale, asked.timeout, asked.memory)):
                holds = False if made.failed else made.is_met if asked.scale == 1 else None
                compared = [made.figures[1], made.ratio] if asked.against else []
                print(
                    table_line([made.work, made.figures[0], made.target, VERDICTS[holds], *compared]),
                    flush=True,
                )
                all_hold &= holds is not False
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
