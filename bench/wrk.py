"""Loads a server with wrk, from the client's core."""

import itertools
import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

import bodies
from bodies import Json
from hosts import Server
from rig import Rig

RUNS = itertools.count(1)


@dataclass
class Load:
    requests: int
    seconds: float
    p99_ms: float
    refused: int
    broken: int

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


def load(rig: Rig, server: Server, request: Json, seconds: int, connections: int, pause_ms: int = 0) -> Load:
    """A request with nonces is sent ever new, and only such a one can have a pause after each reply."""
    body, run = bodies.compact(request), next(RUNS)
    arguments: list[object] = [rig.write(f"body-{run}.json", body)]
    if bodies.NONCE in body:
        arguments += [rig.write(f"pool-{run}.txt", bodies.pool_of_results()), run]
        arguments += [pause_ms] if pause_ms else []
    script = Path(__file__).with_name("post.lua")
    flags = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "60s", "-s", script]
    command = ["taskset", "-c", rig.client_core, "wrk", *flags, server.origin + server.path, "--", *arguments]
    printed = subprocess.run(list(map(str, command)), check=True, stdout=subprocess.PIPE, text=True).stdout
    result = Load(**json.loads(printed.splitlines()[-1]))
    # Refusing is quicker than answering, so a run with refusals would flatter its server.
    if result.refused:
        raise SystemExit(f"{result.refused} of {result.requests} requests were refused")
    return result
