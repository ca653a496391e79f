"""The rows that measure `toolfare load --url`.

CPU and peak memory are those of a driver's whole process tree, so they include its report. toolfare's are
the median of three runs, and the ratio is to the cheaper peer.

The start runs from launch until toolfare has written the result of one request and exited, the median of 15.
A peer is timed only until its first request.
"""

import json
import os
import resource
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import bodies
import hosts
import peers
from bodies import Json
from hosts import Serving
from rig import Command, Rig, Row, T, cpu_seconds, in_turns, megabytes, note

CONCURRENCY = 32
TOKENIZER = "openai-community/gpt2"
DELAY_MS = 5
ROUNDS = 3
# A start takes milliseconds, so chance moves it more.
STARTS = 15

# Given an origin, and whether to stream.
Driver = Callable[[Rig, str, bool], Command]


@dataclass
class Cost:
    cpu_ms_a_request: float
    peak_megabytes: float
    seconds_to_first_request: float


def load(rig: Rig, origin: str, stream: bool, *flags: object) -> Command:
    recording = rig.write("driven.har", bodies.recording(bodies.small(stream)))
    return [
        rig.toolfare,
        "load",
        recording,
        "--url",
        origin,
        "--set",
        f"agent.stream={json.dumps(stream)}",
        *flags,
    ]


def toolfare(rig: Rig, origin: str, stream: bool) -> Command:
    return load(rig, origin, stream, "--concurrency", CONCURRENCY, "--duration", f"{rig.scaled(4)}s")


def inference_perf(rig: Rig, origin: str, stream: bool) -> Command:
    stage = {"num_requests": round((2000 if stream else 4000) * rig.scale), "concurrency_level": CONCURRENCY}
    config = {
        "api": {"type": "chat", "streaming": stream},
        "data": {"type": "mock"},
        "load": {"type": "concurrent", "num_workers": 1, "interval": 0, "stages": [stage]},
        "server": {"type": "vllm", "model_name": bodies.MODEL, "base_url": origin},
        "tokenizer": {"pretrained_model_name_or_path": TOKENIZER},
    }
    return [peers.inference_perf(), "-c", rig.write("inference-perf.yml", json.dumps(config))]


def aiperf(rig: Rig, origin: str, stream: bool) -> Command:
    target = f"-m {bodies.MODEL} --tokenizer {TOKENIZER} -u {origin} --endpoint-type chat"
    work = f"--concurrency {CONCURRENCY} --benchmark-duration {rig.scaled(5)}"
    work += " --isl 10 --num-dataset-entries 100"
    quiet = "--no-gpu-telemetry --no-server-metrics --ui none"
    return [peers.aiperf(), "profile", *f"{target} {work} {quiet}".split(), *["--streaming"] * stream]


def cpu_of_ended_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost(rig: Rig, driver: Driver, stream: bool) -> Cost:
    """Against nginx, whose log counts the requests. CPU runs from the first request to the exit."""
    log, output = rig.write("requests.log", ""), rig.folder / "driver.log"
    with hosts.nginx(rig, bodies.small(stream), log) as server:
        command = driver(rig, server.origin, stream)
        before, began, first, peak = cpu_of_ended_children(), time.monotonic(), None, 0.0
        with rig.start(rig.client_core, command, output) as process:
            while process.poll() is None:
                if first is None and log.stat().st_size:
                    first, before = time.monotonic() - began, before + cpu_seconds(process.pid)
                peak = max(peak, megabytes(process.pid, "VmRSS"))
                time.sleep(0.02)
        if process.returncode or first is None:
            raise SystemExit(f"{driver.__name__} failed:\n{output.read_text()[-2000:]}")
        found = Cost((cpu_of_ended_children() - before) * 1e3 / log.stat().st_size, peak, first)
    note(f"{driver.__name__}, {log.stat().st_size:,} requests: {found}")
    return found


def completed_variant(rig: Rig) -> Json:
    """Of toolfare's latest run. Failing is quicker than succeeding, so a run with failures is no measure."""
    variant: Json = json.loads((rig.folder / "toolfare-out/result.json").read_text())["variants"][0]
    if variant["outcomes"]["completed"] != variant["conversations"]:
        raise SystemExit(f"conversations failed: {variant['outcomes']}")
    return variant


def run_to_result(rig: Rig, command: Command) -> Json:
    output = rig.folder / "driver.log"
    with rig.start(rig.client_core, command, output) as process:
        if process.wait():
            raise SystemExit(output.read_text())
    return completed_variant(rig)


def of_each_build(rig: Rig, rounds: int, measure: Callable[[Rig], T]) -> list[list[T]]:
    """A figure for each round: those of this build, and then of the other, if any."""
    builds = rig.builds()
    found: list[list[T]] = [[] for _ in builds]
    for index in in_turns(range(len(builds)), rounds):
        found[index].append(measure(builds[index]))
    return found


def median_costs(rig: Rig, stream: bool) -> list[Cost]:
    def measure(build: Rig) -> Cost:
        found = cost(build, toolfare, stream)
        completed_variant(build)
        return found

    runs = of_each_build(rig, ROUNDS, measure)
    return [sorted(each, key=lambda it: it.cpu_ms_a_request)[ROUNDS // 2] for each in runs]


def seconds_to_result(origin: str, rig: Rig) -> float:
    command = load(rig, origin, False, "--concurrency", 1, "--conversations", 1)
    began = time.monotonic()
    run_to_result(rig, command)
    return time.monotonic() - began


def cost_and_start(rig: Rig) -> list[Row]:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    others = {"inference-perf": inference_perf, "aiperf": aiperf} if rig.with_peers else {}
    rows, starts = [], dict[str, float]()

    def describe(it: Cost) -> str:
        return f"{it.cpu_ms_a_request:.3g} ms, {it.peak_megabytes:.0f} MB"

    for stream in False, True:
        ours, *against = median_costs(rig, stream)
        theirs = {name: cost(rig, driver, stream) for name, driver in others.items()}
        for name, it in theirs.items():
            starts[name] = min(it.seconds_to_first_request, starts.get(name, it.seconds_to_first_request))
        times = min((it.cpu_ms_a_request / ours.cpu_ms_a_request for it in theirs.values()), default=None)
        work = f"Driver's CPU a request, {'streamed' if stream else 'plain'}"
        described = "; ".join(f"{name} {describe(it)}" for name, it in theirs.items())
        measured, holds = (
            (f"{times:.0f} x less", times >= 40 and ours.peak_megabytes < 100) if times else ("", None)
        )
        rows.append(Row(work, describe(ours), described, "40 x less, under 100 MB", measured, holds))
        for other in against:
            rows[-1].against = describe(other)
            rows[-1].ratio = f"{other.cpu_ms_a_request / ours.cpu_ms_a_request:.2f} x"
    with hosts.nginx(rig, bodies.small()) as server:
        runs = of_each_build(rig, STARTS, partial(seconds_to_result, server.origin))
    seconds, *other_seconds = map(statistics.median, runs)
    times = min((start / seconds for start in starts.values()), default=None)
    described = ", ".join(f"{name} {start:.1f} s" for name, start in starts.items())
    measured, holds = (f"{times:.0f} x sooner", times >= 30) if times else ("", None)
    row = Row("Start to first result", f"{seconds * 1e3:.0f} ms", described, "30 x sooner", measured, holds)
    for taken in other_seconds:
        row.against, row.ratio = f"{taken * 1e3:.0f} ms", f"{taken / seconds:.2f} x"
    return [*rows, row]


def added_ms(rig: Rig, serving: Serving, rate: float, delay_ms: int) -> list[float]:
    """For each build, at p99, from when each request was due. The server's own lateness counts too."""
    flags = "--rate", f"{rate:.0f}/s", "--warm-up", "1s", "--duration", f"{rig.scaled(3)}s"

    def measure(origin: str, build: Rig) -> float:
        run = run_to_result(build, load(build, origin, False, *flags))
        return float(run["per_conversation"]["seconds"]["p99"]) * 1e3 - delay_ms

    with serving as server:
        runs = of_each_build(rig, ROUNDS, partial(measure, server.origin))
    for added in runs:
        note(f"added to {delay_ms} ms: {', '.join(f'{each:.2f} ms' for each in added)}")
    return [statistics.median(added) for added in runs]


def added_latency(rig: Rig) -> list[Row]:
    """From when a request was due until its reply was read, less the server's delay. See `delay.rs`.

    Random arrivals cost about twice the CPU of a closed loop, so half the top rate nearly fills the core.
    The target therefore holds only while the machine keeps its speed.
    """
    with hosts.nginx(rig, bodies.small()) as server:
        top = run_to_result(rig, toolfare(rig, server.origin, False))["conversations"] / rig.scaled(4)
    at_once = added_ms(rig, hosts.nginx(rig, bodies.small()), top / 2, 0)
    delayed = added_ms(rig, hosts.of_known_delay(rig, DELAY_MS), top / 2, DELAY_MS)
    builds = list(zip(at_once, delayed, strict=True))
    texts = [f"{nginx:.2f} ms on nginx, {slow:.2f} ms on a {DELAY_MS} ms server" for nginx, slow in builds]
    p99, work = max(builds[0]), "Driver's added latency at half its top rate"
    row = Row(work, f"at {top / 2:,.0f}/s: {texts[0]}", "", "p99 under 2 ms", f"{p99:.2f} ms", p99 < 2)
    if rig.against:
        row.against, row.ratio = texts[1], f"{max(builds[1]) / p99:.2f} x"
    return [row]
