"""What every row shares: pinned processes, what they use, and the form of a row."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
Command = Sequence[object]


@dataclass
class Row:
    work: str
    ours: str
    peers: str
    target: str
    measured: str
    # None where there is no target, or a peer that it needs was left out.
    holds: bool | None

    def __str__(self) -> str:
        verdict = {True: "yes", False: "NO", None: ""}[self.holds]
        return f"| {' | '.join([self.work, self.ours, self.peers, self.target, self.measured, verdict])} |"


@dataclass
class Rig:
    toolfare: Path
    folder: Path
    server_core: int
    client_core: int
    scale: float
    with_peers: bool

    def seconds(self, usual: int) -> int:
        return max(1, round(usual * self.scale))

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.write_text(text)
        return path

    @contextmanager
    def start(self, core: int, command: Command, output: Path | None) -> Iterator[subprocess.Popen[bytes]]:
        """Runs a command on one core, and ends it and its children on leaving."""
        pinned = ["taskset", "-c", str(core), *map(str, command)]
        with (output or Path(os.devnull)).open("wb") as sink:
            process = subprocess.Popen(
                pinned, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, process_group=0
            )
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            for child in (thread / "children").read_text().split():
                yield from family(int(child))


def megabytes(pid: int, field: str) -> float:
    """`VmRSS` (now) or `VmHWM` (the peak), summed over a process and its descendants."""
    kibibytes = 0
    for member in family(pid):
        with suppress(OSError, IndexError):
            kibibytes += int(Path(f"/proc/{member}/status").read_text().split(f"{field}:")[1].split()[0])
    return kibibytes * 1024 / 1e6


def cpu_seconds(pid: int) -> float:
    """Of a process and its descendants, living or reaped."""
    ticks = 0
    for member in family(pid):
        with suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{member}/stat").read_text().rsplit(")", 1)[1].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")
