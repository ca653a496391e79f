"""The rows that measure `toolfare serve`, with generated text and with a trace.

Token counting is on in every row, and a reply has 100 tokens. The peers do less: nginx sends fixed bytes,
aimock guesses four bytes a token, and llmsim tokenizes only the messages' text.
"""

import http.client
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import bodies
import hosts
import wrk
from bodies import Json
from hosts import Pace, Server, Serving
from rig import Rig, Row, in_turns, megabytes, note

OURS = ["generated", "trace"]
# The same two of the build that is measured against.
OTHERS = ["other generated", "other trace"]
CONNECTIONS = 32
ROUNDS = 6
STREAMS = 5000
PACE = Pace(first_ms=200, token_ms=20)
IDEAL_MS = PACE.first_ms + bodies.PIECES * PACE.token_ms


def mocks(rig: Rig, recorded: Json, pace: Pace = hosts.AT_ONCE) -> dict[str, Serving]:
    servers: dict[str, Serving] = {}
    for build, (generated, trace) in zip(rig.builds(), [OURS, OTHERS], strict=False):
        servers |= {generated: hosts.toolfare(build, pace), trace: hosts.toolfare(build, pace, recorded)}
    if not rig.with_peers:
        return servers
    return servers | {"llmsim": hosts.llmsim(rig, pace), "aimock": hosts.aimock(rig, pace)}


def rates(rig: Rig, request: Json, recorded: Json) -> dict[str, float]:
    """Requests a second: the median of a second's run in each round, after one to warm up."""
    with ExitStack() as stack:
        everyone = {"nginx": hosts.nginx(rig, recorded)} | mocks(rig, recorded)
        running = {name: stack.enter_context(server) for name, server in everyone.items()}
        found: dict[str, list[float]] = {name: [] for name in running}
        for name in in_turns(running, 1 + rig.scaled(ROUNDS)):
            found[name].append(wrk.load(rig, running[name], request, 1, CONNECTIONS).rate)
            # A slow server is still at work on the requests that wrk left behind.
            time.sleep(min(1.0, 2 * CONNECTIONS / max(1.0, found[name][-1])))
    for name, each in found.items():
        note(f"{name}, the warm-up first: {', '.join(f'{rate:,.0f}' for rate in each)}")
    return {name: statistics.median(each[1:]) for name, each in found.items()}


def pairs(found: dict[str, float]) -> list[tuple[str, float, float]]:
    """For each way to serve, this build's figure and the other's, if there is another."""
    names = zip(OURS, OTHERS, strict=True)
    return [(name, found[name], found[other]) for name, other in names if other in found]


def rate_row(work: str, found: dict[str, float], least: dict[str, float]) -> list[Row]:
    """`least` holds the targets, as multiples of a peer's rate. They are for the slower of our two."""
    ratios = {peer: min(found[name] for name in OURS) / found[peer] for peer in least if peer in found}
    holds = all(ratios[peer] >= least[peer] for peer in ratios)
    row = Row(
        work,
        ", ".join(f"{found[name]:,.0f}/s {name}" for name in OURS),
        ", ".join(f"{name} {rate:,.0f}/s" for name, rate in found.items() if name not in OURS + OTHERS),
        ", ".join(f"{times:g} x {peer}" for peer, times in least.items()),
        ", ".join(f"{times:.2f} x {peer}" for peer, times in ratios.items()),
        holds if ratios else None,
        ", ".join(f"{other:,.0f}/s {name}" for name, _, other in pairs(found)),
        ", ".join(f"{ours / other:.2f} x {name}" for name, ours, other in pairs(found)),
    )
    return [row]


def small(rig: Rig) -> list[Row]:
    return rate_row("Mock, small request", rates(rig, bodies.small(), bodies.small()), {"nginx": 0.5})


def streamed(rig: Rig) -> list[Row]:
    request = bodies.small(stream=True)
    return rate_row("Mock, small request, streamed at once", rates(rig, request, request), {})


def seen(rig: Rig) -> list[Row]:
    """One request again and again, as an agent resends its history."""
    found = rates(rig, bodies.agent(), bodies.agent())
    return rate_row("Mock, 60 KB seen before", found, {"nginx": 0.25, "aimock": 7})


def new(rig: Rig) -> list[Row]:
    """Every text opens with a number that is never repeated. Making these holds nginx's row back."""
    found = rates(rig, bodies.agent(ever_new=True), bodies.agent())
    return rate_row("Mock, 60 KB never seen", found, {"llmsim": 3})


def first_token_ms(server: Server) -> float:
    """toolfare sends a stream's head with its first token."""
    with closing(http.client.HTTPConnection(hosts.HOST, server.port, timeout=30)) as connection:
        began = time.monotonic()
        connection.request("POST", server.path, bodies.compact(bodies.small(stream=True)))
        connection.getresponse().read(1)
        return (time.monotonic() - began) * 1e3


def paced(rig: Rig) -> list[Row]:
    """All connections open at once and stay busy. Only streams that end are timed, which flatters peers."""
    request, seconds = bodies.small(stream=True), max(3, rig.scaled(20))
    whole = STREAMS * int(seconds * 1e3 // (IDEAL_MS * 1.05))
    described, p99_ms, overshoot, holds = {}, {}, 0.0, True
    for name, serving in mocks(rig, request, PACE).items():
        with serving as server, ThreadPoolExecutor() as pool:
            loading, firsts = pool.submit(wrk.load, rig, server, request, seconds, STREAMS), []
            while name in OURS + OTHERS and not loading.done():
                firsts.append(first_token_ms(server))
            load, peak = loading.result(), megabytes(server.pid, "VmHWM")
        p99_ms[name] = load.p99_ms
        described[name] = f"{name} {load.p99_ms:,.0f} ms, {load.requests:,} done, {peak:.0f} MB"
        if name in OURS:
            note(f"{name}: first token in {statistics.median(firsts):.0f} ms, at worst {max(firsts):.0f} ms")
            overshoot = max(overshoot, load.p99_ms / IDEAL_MS - 1)
            # wrk times only the streams that end.
            holds &= overshoot <= 0.05 and peak < 200 and load.requests >= whole and not load.broken
    ours = "; ".join(described.pop(name) for name in OURS)
    against = "; ".join(described.pop(name).removeprefix("other ") for name in OTHERS if name in described)
    ratio = ", ".join(f"{other / own:.2f} x {name}" for name, own, other in pairs(p99_ms))
    work, target = f"{STREAMS:,} paced streams, p99", f"within 5% of {IDEAL_MS:,} ms, under 200 MB"
    return [
        Row(work, ours, "; ".join(described.values()), target, f"{overshoot:+.1%}", holds, against, ratio)
    ]
