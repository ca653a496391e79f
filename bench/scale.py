"""The time and memory of a million simulated conversations, beside those of a hundred thousand."""

import os
import subprocess
import sys
import tempfile

from driving import TOOLFARE, settings

SCENARIO = ["cold-chain", "--variant", "classic", "--rate", "5/s"]
CASES = {
    "no limit": [],
    "over a quota": settings("provider.quota.tier=anthropic-start"),
    "behind 100 workers": settings("load.workers=100"),
}


def cost(arguments: list[str], conversations: int) -> tuple[float, int]:
    """CPU seconds and peak resident memory, in the system's unit."""
    with tempfile.TemporaryDirectory() as out:
        command = [TOOLFARE, "load", *arguments, "--conversations", str(conversations), "--out", out]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss


if __name__ == "__main__":
    missed = False
    for name, case in CASES.items():
        (time, memory), (more_time, more_memory) = (cost(SCENARIO + case, n) for n in (100_000, 1_000_000))
        print(
            f"{name:<20}{time:5.1f} s to {more_time:5.1f} s ({more_time / time:.1f}x), "
            f"{memory} to {more_memory} peak memory ({more_memory / memory:.2f}x)"
        )
        missed |= more_time > 11 * time or more_memory > 1.2 * memory
    sys.exit(missed)
