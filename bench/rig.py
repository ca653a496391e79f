"""What every row shares: pinned processes, what they use, and the form of a row."""

import argparse
import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

ROOT = Path(__file__).resolve().parent.parent
Command = Sequence[object]
T = TypeVar("T")
VERDICTS = {True: "yes", False: "NO", None: ""}


@dataclass
class Row:
    work: str
    ours: str
    peers: str
    target: str
    measured: str
    # None where there is no target, or a peer that it needs was left out.
    holds: bool | None
    # The other build's figure, and how many times better this build's is. Empty without `--against`.
    against: str = ""
    ratio: str = ""

    def __str__(self) -> str:
        verdict = VERDICTS[self.holds]
        compared = [self.against, self.ratio] if self.against else []
        return table_line([self.work, self.ours, self.peers, self.target, self.measured, verdict, *compared])


@dataclass
class Rig:
    toolfare: Path
    folder: Path
    server_core: int
    client_core: int
    scale: float
    with_peers: bool
    against: Path | None

    def builds(self) -> list["Rig"]:
        """This rig, and then the same with the build that it is measured against, if any."""
        return [self, replace(self, toolfare=self.against, against=None)] if self.against else [self]

    def scaled(self, usual: int) -> int:
        """Seconds or rounds."""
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


def add_builds(parser: argparse.ArgumentParser) -> None:
    def binary(path: str) -> Path:
        if not Path(path).is_file():
            raise argparse.ArgumentTypeError(f"there is no file called {path}")
        return Path(path).resolve()

    parser.add_argument("--toolfare", type=binary, help="the binary to measure; default: build it")
    parser.add_argument("--against", type=binary, help="another build, to measure in turns with it")


def build() -> Path:
    subprocess.run(["cargo", "build", "--profile=dist", "--locked", "-p", "toolfare"], cwd=ROOT, check=True)
    return ROOT / "target/dist/toolfare"


def in_turns(contenders: Iterable[T], rounds: int) -> Iterator[T]:
    """Each of them once a round, back and forth, so that a drift in the machine's speed favours none."""
    order = list(contenders)
    for _ in range(rounds):
        yield from order
        order.reverse()


def table_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def table_head(names: list[str], against: Path | None) -> str:
    names = [*names, "Against", "Times better"] if against else names
    return f"{table_line(names)}\n{'|---' * len(names)}|"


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
