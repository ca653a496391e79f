#!/usr/bin/env python3
"""Measures `inspect` beside ccusage on copies of real Claude Code logs, and prints that table of the manual.

Both run offline and write JSON. Of three runs in turns, the median time and the highest memory count.

Needs Linux, npm, and room for the copies in the temporary folder. Exits 1 if the two count different tokens
or, at full size, a target is missed.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import peers
from rig import VERDICTS, Command, add_builds, build, in_turns, table_head, table_line
from sizes import Spent

ROUNDS = 3
FULL_MEGABYTES = 1000
MOST_MEGABYTES = 500
MOST_SECONDS_FOR_ADVICE = 10
# A message's or request's id, or the start of a UUID.
IDS = re.compile(rb'"(msg_|req_)|"[0-9a-f]{8}(?=-[0-9a-f]{4}-)')
# ccusage passes over lines whose time has more than milliseconds.
FINE_TIME = re.compile(rb'"timestamp": ?"[^"]*\.\d{4}')


def copy_logs(source: Path, target: Path, megabytes: float) -> float:
    """Copies the logs with fresh ids until they reach this size, and returns theirs."""
    logs = [path for path in sorted(source.rglob("*.jsonl")) if not FINE_TIME.search(path.read_bytes())]
    if not logs:
        sys.exit(f"{source} holds no Claude Code log")
    written, copy = 0, 0

    def fresh(found: re.Match[bytes]) -> bytes:
        return found[0] + b"%d_" % copy if found[1] else b'"%08x' % (int(found[0][1:], 16) ^ copy)

    while written < megabytes * 1e6:
        copy += 1
        for log in logs:
            path = target / f"copy-{copy}" / log.relative_to(source)
            path.parent.mkdir(parents=True, exist_ok=True)
            written += path.write_bytes(IDS.sub(fresh, log.read_bytes()))
    return written / 1e6


def once(command: Command, folder: Path, printed: Path) -> Spent:
    environment, began = {**os.environ, "CLAUDE_CONFIG_DIR": str(folder)}, time.monotonic()
    with printed.open("wb") as out:
        process = subprocess.Popen(
            list(map(str, command)), env=environment, stdout=out, stderr=subprocess.DEVNULL
        )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} exited with {process.returncode}")
    return Spent(time.monotonic() - began, usage.ru_maxrss * 1024 / 1e6)


def count_alike(ours: Path, theirs: Path) -> bool:
    we, they = (json.loads(path.read_text())["totals"] for path in (ours, theirs))
    plain = we["input_total"] - we["cache_read"] - we["cache_write"]
    kinds = "inputTokens", "cacheReadTokens", "cacheCreationTokens", "outputTokens"
    return [plain, we["cache_read"], we["cache_write"], we["output_total"]] == [they[kind] for kind in kinds]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, help="a folder of Claude Code logs, such as ~/.claude/projects")
    parser.add_argument("--megabytes", type=float, default=FULL_MEGABYTES, help="the size of the copies")
    add_builds(parser)
    asked = parser.parse_args()
    toolfare, ccusage = asked.toolfare or build(), peers.ccusage()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        size = copy_logs(asked.logs, folder / "projects", asked.megabytes)
        commands: dict[str, Command] = {
            "peer": [ccusage, "claude", "daily", "--offline", "--json"],
            "bill": [toolfare, "inspect", folder / "projects", "--json", "--no-advice"],
            "advice": [toolfare, "inspect", folder / "projects", "--json"],
        }
        runs: dict[str, list[Spent]] = {work: [] for work in commands}
        for work in in_turns(commands, ROUNDS):
            runs[work].append(once(commands[work], folder, folder / work))
        agrees = count_alike(folder / "bill", folder / "peer")
    peer, bill, advice = (
        Spent(statistics.median(run.seconds for run in each), max(run.megabytes for run in each))
        for each in runs.values()
    )
    is_full = asked.megabytes >= FULL_MEGABYTES
    is_quick = bill.seconds <= peer.seconds and bill.megabytes < MOST_MEGABYTES
    more = advice.seconds - bill.seconds
    rows: list[tuple[str, str, str, bool | None]] = [
        (f"ccusage, {size:,.0f} MB of logs", str(peer), "", None),
        (
            "`inspect --no-advice`",
            f"{bill}: {bill.seconds / peer.seconds:.2f} x its time",
            f"no slower, under {MOST_MEGABYTES} MB",
            is_quick if is_full else None,
        ),
        (
            "`inspect`",
            f"{advice}: {more:.1f} s more",
            f"under {MOST_SECONDS_FOR_ADVICE} s more",
            more < MOST_SECONDS_FOR_ADVICE if is_full else None,
        ),
        ("Tokens of each kind", "the same" if agrees else "different", "the same", agrees),
    ]
    print(table_head(["Work", "Measured", "Target", "Holds"], None))
    for *cells, holds in rows:
        print(table_line([*cells, VERDICTS[holds]]))
    return 1 if any(holds is False for *_, holds in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
