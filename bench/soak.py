"""Ten minutes of ever-new text, to see that the memory of `toolfare serve` levels off."""

import dataclasses
import time
from concurrent.futures import ThreadPoolExecutor

import bodies
import hosts
import wrk
from rig import Rig, Row, megabytes

SAMPLES = 10
CONNECTIONS = 4
PAUSE_MS = 40
MOST_GROWTH = 0.05


def soak(rig: Rig) -> list[Row]:
    (row, peak), *others = map(soak_build, rig.builds())
    for other, other_peak in others:
        row.against, row.ratio = other.ours, f"{other_peak / peak:.2f} x"
    return [row]


def soak_build(rig: Rig) -> tuple[Row, float]:
    """With the highest peak, in MB."""
    seconds, chat = rig.scaled(600), bodies.agent(ever_new=True)
    # The mock stores each of these histories, for a later `previous_response_id`.
    said = [{"role": "user", "content": bodies.NONCE + bodies.RESULT}] * bodies.ROUNDS
    stored = {"model": bodies.MODEL, "input": said}
    with (
        hosts.toolfare(rig) as generated,
        hosts.toolfare(rig, recorded=bodies.agent()) as trace,
        ThreadPoolExecutor() as pool,
    ):
        responses = dataclasses.replace(generated, path="/v1/responses")
        work = [(generated, chat), (responses, stored), (trace, chat)]
        loads = [pool.submit(wrk.load, rig, *each, seconds, CONNECTIONS, PAUSE_MS) for each in work]
        running = {"generated": generated, "trace": trace}
        peaks: dict[str, list[float]] = {name: [] for name in running}
        for _ in range(SAMPLES):
            time.sleep(seconds / SAMPLES)
            for name, server in running.items():
                peaks[name].append(megabytes(server.pid, "VmHWM"))
        requests = sum(load.result().requests for load in loads)
        broken = sum(load.result().broken for load in loads)
    growth = max(each[-1] / each[SAMPLES // 2 - 1] - 1 for each in peaks.values())
    ours = "; ".join(f"{name} {', '.join(f'{peak:.0f}' for peak in each)} MB" for name, each in peaks.items())
    work_done = f"Peak memory at each tenth of {seconds} s and {requests:,} new requests"
    target = f"under {MOST_GROWTH:.0%} more in the second half"
    row = Row(work_done, ours, "", target, f"{growth:+.1%}", growth < MOST_GROWTH and not broken)
    return row, max(each[-1] for each in peaks.values())
