"""Runs the toolfare that $TOOLFARE names, or else the `dist` build."""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

TOOLFARE = os.environ.get("TOOLFARE", str(Path(__file__).parents[1] / "target/dist/toolfare"))

Figures = dict[str, float]


def settings(*pairs: str) -> list[str]:
    return [word for pair in pairs for word in ("--set", pair)]


def load(*arguments: str) -> Any:
    """The first variant of a `load` result."""
    with tempfile.TemporaryDirectory() as out:
        command = [TOOLFARE, "load", *arguments, "--json", "--out", out]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["variants"][0]


@contextmanager
def listening(*arguments: str) -> Iterator[str]:
    """The URL of a `serve` or `record` on loopback, which has written its files when the block ends."""
    command = [TOOLFARE, *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().strip()
            if not url:
                raise SystemExit(f"failed: {command}")
            yield url
        finally:
            server.terminate()
            server.communicate()


@contextmanager
def serving(*arguments: str) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as out, listening("serve", *arguments, "--out", out) as url:
        yield url


def compare(title: str, simulated: Figures, real: Figures, tolerance: float = 0.03) -> bool:
    """Prints them side by side, and says whether every figure agrees."""
    lines, misses = [f"{title:<44}{'simulated':>10}{'real':>10}"], 0
    for name, ours in simulated.items():
        difference = f"{real[name] / ours - 1:+.1%}" if ours else ""
        missed = abs(real[name] - ours) > tolerance * ours
        lines.append(f"  {name:<42}{ours:>10.3f}{real[name]:>10.3f}{difference:>9}{'  MISS' * missed}")
        misses += missed
    print("\n".join(lines), flush=True)
    return misses == 0
