"""The errors of `calibrate` on load sweeps measured on real GPU servers.

Usage: serving.py FOLDER

FOLDER holds `sweeps.csv` and the `lengths.csv` that it names. Each server is fitted afresh to some of its
rows, and is told only the load and lengths of the others. Exits with 1 if an error is over its bound.

Load fits three loads and predicts those between. Shape fits two shapes and predicts others. Replicas fits one
replica and predicts up to eight.
"""

import csv
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from driving import TOOLFARE

Row = dict[str, str]
Errors = dict[str, list[float]]

LOAD = ["replicas", "max_running", "loop", "concurrency", "rate", "requests", "duration_s"]
LENGTHS = ["lengths", "input_tokens", "output_tokens", "spread", "shared_prefix_tokens"]
FIGURES = {"e2e": "End to end", "tpot": "Per output token", "ttft": "First token", "throughput": "Throughput"}
# Median and 90th percentile, in percent.
BOUNDS = {
    "Load": {"e2e": (4, 14), "tpot": (5, 15), "ttft": (12, 50), "throughput": (7, 18)},
    "Shape": {"e2e": (10, 30)},
    "Replicas": {"e2e": (6, 14)},
}


def write(path: Path, rows: list[Row], columns: list[str]) -> str:
    with path.open("w", newline="") as file:
        table = csv.DictWriter(file, columns, extrasaction="ignore")
        table.writeheader()
        table.writerows(rows)
    return str(path)


def row_errors(row: Row, predicted: dict[str, float]) -> dict[str, float]:
    cells = {name: row[f"{name}_mean_ms"] or row[f"{name}_p50_ms"] for name in ("ttft", "tpot", "e2e")}
    pairs = {name: (predicted[f"{name}_ms"], float(cell)) for name, cell in cells.items() if cell}
    if "e2e" not in pairs:
        gaps = float(row["output_tokens"]) - 1
        ours, theirs = (pairs["ttft"][side] + gaps * pairs["tpot"][side] for side in (0, 1))
        pairs["e2e"] = (ours, theirs)
    # An open loop's throughput is mostly its rate.
    if row["loop"] == "closed" and row["throughput_rps"]:
        pairs["throughput"] = (predicted["throughput_rps"], float(row["throughput_rps"]))
    return {name: 100 * abs(ours / theirs - 1) for name, (ours, theirs) in pairs.items()}


def check(folder: Path, given: list[Row], asked: list[Row]) -> tuple[list[dict[str, float]], float]:
    """The errors of the rows asked about, and the seconds that fitting and predicting took."""
    measured = [name for name in given[0] if name.endswith(("_ms", "_rps"))]
    with tempfile.TemporaryDirectory() as work:
        shutil.copy(folder / "lengths.csv", work)
        fit = write(Path(work, "fit.csv"), given, LOAD + LENGTHS + measured)
        command = [
            TOOLFARE,
            "calibrate",
            fit,
            "--predict",
            write(Path(work, "ask.csv"), asked, LOAD + LENGTHS),
        ]
        began = time.monotonic()
        printed = subprocess.run([*command, "--json"], capture_output=True, check=True).stdout
        took = time.monotonic() - began
    return [row_errors(*pair) for pair in zip(asked, json.loads(printed)["rows"], strict=True)], took


def cases(rows: list[Row]) -> dict[str, list[tuple[list[Row], list[Row]]]]:
    parts: dict[tuple[str, str], tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
    for row in rows:
        parts["Load", row["sweep"]][row["fit"] == "0"].append(row)
        if row["transfer"]:
            test = "Replicas" if row["set"] == "replicas" else "Shape"
            parts[test, row["server"]][row["transfer"] == "check"].append(row)
    return {test: [it for (kind, _), it in parts.items() if kind == test and all(it)] for test in BOUNDS}


def main(folder: Path) -> bool:
    with (folder / "sweeps.csv").open(newline="") as file:
        tests = cases(list(csv.DictReader(file)))
    print("| Test | Rows | " + " | ".join(FIGURES.values()) + " |\n" + "|---" * 6 + "|")
    holds, times = True, []
    for test, its_cases in tests.items():
        errors: Errors = defaultdict(list)
        for given, asked in its_cases:
            of_rows, took = check(folder, given, asked)
            times.append(took)
            for name, error in (pair for of_row in of_rows for pair in of_row.items()):
                errors[name].append(error)
        cells = []
        for name in FIGURES:
            deciles = statistics.quantiles(errors[name], n=10, method="inclusive")
            median, p90 = BOUNDS[test].get(name, (deciles[4], deciles[8]))
            is_over = deciles[4] > median or deciles[8] > p90
            cells.append(f"{deciles[4]:.1f} / {deciles[8]:.1f}" + " OVER" * is_over)
            holds = holds and not is_over
        print(f"| {test} | {len(errors['e2e'])} | " + " | ".join(cells) + " |", flush=True)
    print(
        f"\nA fit with its predictions took {statistics.median(times):.2f} s, and at most {max(times):.2f} s."
    )
    return holds


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1])) else 1)
