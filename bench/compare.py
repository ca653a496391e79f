#!/usr/bin/env python3
"""Measures toolfare beside its peers, and prints the table of docs/performance.md.

A slow load tool measures itself, so the peers are the mocks and drivers that toolfare could replace. Server
and client are pinned to a core each, on loopback. `mock_rows.py` and `driver_rows.py` describe each row.
Exits 1 if a target is missed.

Needs Linux with apt, two cores, wrk and cargo; without --alone, npm and Python 3.12 too. Peers go under
target/peers.
"""

import argparse
import os
import resource
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import driver_rows
import mock_rows
import peers
import soak
from rig import Rig, Row, add_builds, build, table_head

ROWS: dict[str, Callable[[Rig], list[Row]]] = {
    "small": mock_rows.small,
    "streamed": mock_rows.streamed,
    "seen": mock_rows.seen,
    "new": mock_rows.new,
    "paced": mock_rows.paced,
    "driver": driver_rows.cost_and_start,
    "latency": driver_rows.added_latency,
}
ON_REQUEST = {"soak": soak.soak}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "rows", nargs="*", help=f"any of {', '.join(ROWS | ON_REQUEST)}; default: all but soak"
    )
    add_builds(parser)
    parser.add_argument("--alone", action="store_true", help="leave out every peer but nginx")
    parser.add_argument("--install", action="store_true", help="install the peers, and measure nothing")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the length of every run")
    parsed = parser.parse_args()
    for row in set(parsed.rows) - set(ROWS | ON_REQUEST):
        parser.error(f"there is no row called {row}")
    return parsed


def main() -> int:
    asked = arguments()
    if asked.install:
        peers.install_all()
        return 0
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        sys.exit("the server and the client need a core each")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    toolfare = asked.toolfare or build()
    all_hold = True
    print(table_head(["Work", "toolfare", "Peers", "Target", "Measured", "Holds"], asked.against), flush=True)
    for name in asked.rows or ROWS:
        with tempfile.TemporaryDirectory() as folder:
            rig = Rig(
                toolfare, Path(folder), cores[0], cores[-1], asked.scale, not asked.alone, asked.against
            )
            for row in (ROWS | ON_REQUEST)[name](rig):
                print(row, flush=True)
                all_hold &= row.holds is not False
    return 0 if all_hold else 1


if __name__ == "__main__":
    sys.exit(main())
