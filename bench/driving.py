"""Runs the toolfare that $TOOLFARE names, or else the release build."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

TOOLFARE = os.environ.get("TOOLFARE", str(Path(__file__).parents[1] / "target/release/toolfare"))
TOLERANCE = 0.03

Figures = dict[str, float]


def settings(*pairs: str) -> list[str]:
    return [word for pair in pairs for word in ("--set", pair)]


def load(*arguments: str) -> Any:
    """The first variant of a `load` result."""
    with tempfile.TemporaryDirectory() as out:
        command = [TOOLFARE, "load", *arguments, "--json", "--out", out]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["variants"][0]


@contextmanager
def serving(*arguments: str) -> Iterator[str]:
    """The URL of a `serve` on loopback."""
    with tempfile.TemporaryDirectory() as out:
        command = [TOOLFARE, "serve", *arguments, "--out", out]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as serve:
            try:
                assert serve.stdout
                yield serve.stdout.readline().strip()
            finally:
                serve.kill()


def compare(title: str, simulated: Figures, real: Figures) -> bool:
    """Prints them side by side, and says whether every figure agrees."""
    lines, misses = [f"{title:<44}{'simulated':>10}{'real':>10}"], 0
    for name, ours in simulated.items():
        difference = f"{real[name] / ours - 1:+.1%}" if ours else ""
        missed = abs(real[name] - ours) > TOLERANCE * ours
        lines.append(f"  {name:<42}{ours:>10.3f}{real[name]:>10.3f}{difference:>9}{'  MISS' * missed}")
        misses += missed
    print("\n".join(lines), flush=True)
    return misses == 0
