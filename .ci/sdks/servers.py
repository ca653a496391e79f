"""Running the binary under test."""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

TOOLFARE = os.environ["TOOLFARE"]


@contextmanager
def listening(*arguments: str | Path) -> Iterator[str]:
    """Gives the URL of `serve` or `record`, which must then stop cleanly."""
    pipe = subprocess.PIPE
    with subprocess.Popen([TOOLFARE, *arguments], stdout=pipe, stderr=pipe, text=True) as process:
        assert process.stdout
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()
            _, errors = process.communicate()
    assert process.returncode == 0, errors


@contextmanager
def serving(traces: Path, out: Path) -> Iterator[str]:
    with listening("serve", traces, "--set", "provider.latency=none", "--out", out) as url:
        yield url
