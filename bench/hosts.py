"""Starts each mock on the server's core, with the same reply."""

import socket
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import bodies
import peers
from bodies import Json
from rig import Command, Rig

HOST = "127.0.0.1"


@dataclass(frozen=True)
class Pace:
    first_ms: int = 0
    token_ms: int = 0


AT_ONCE = Pace()


@dataclass
class Server:
    pid: int
    port: int
    path: str

    @property
    def origin(self) -> str:
        return f"http://{HOST}:{self.port}"


Serving = AbstractContextManager[Server]


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serving(rig: Rig, command: Command, port: int, path: str = bodies.PATH) -> Iterator[Server]:
    with rig.start(rig.server_core, command, None) as process:
        deadline = time.monotonic() + 60
        while process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, port)) == 0:
                    break
            time.sleep(0.02)
        else:
            raise SystemExit(f"this did not start: {' '.join(map(str, command))}")
        yield Server(process.pid, port, path)


def toolfare(rig: Rig, pace: Pace = AT_ONCE, recorded: Json | None = None) -> Serving:
    port = free_port()
    inputs = [rig.write(f"{port}.har", bodies.recording(recorded))] if recorded else []
    latency = f"provider.latency={{first_token='{pace.first_ms}ms',per_output_token='{pace.token_ms}ms'}}"
    return serving(rig, [rig.toolfare, "serve", *inputs, "--listen", port, "--set", latency], port)


def nginx(rig: Rig, request: Json, log: Path | None = None) -> Serving:
    """Discards the request unread. `log` gets a byte for each one."""
    port = free_port()
    if request.get("stream"):
        stream = rig.write("stream.txt", bodies.streamed_reply(request))
        answer = f"default_type text/event-stream; alias {stream}; error_page 405 =200 $uri;"
    else:
        answer = f"default_type application/json; return 200 '{bodies.reply(request)}';"
    temporary = " ".join(
        f"{kind}_temp_path .;" for kind in ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
    )
    logging = f"access_log {log} newline buffer=4k flush=5ms;" if log else ""
    config = f"""
        daemon off; master_process off; pid {port}.pid;
        events {{ worker_connections 16000; }}
        http {{
            access_log off; log_format newline ''; keepalive_requests 1000000000; {temporary}
            server {{
                listen {HOST}:{port} backlog=4096;
                location = {bodies.PATH} {{ {answer} {logging} }}
                location / {{ return 404; }}
            }}
        }}"""
    path = rig.write(f"{port}.conf", config)
    return serving(rig, [peers.nginx(), "-e", "stderr", "-p", rig.folder, "-c", path], port)


def of_known_delay(rig: Rig, milliseconds: int) -> Serving:
    port = free_port()
    return serving(rig, [peers.delay(), port, milliseconds, bodies.reply(bodies.small())], port)


def llmsim(rig: Rig, pace: Pace = AT_ONCE) -> Serving:
    port = free_port()
    paced = f"ttft_mean_ms={pace.first_ms},ttft_stddev_ms=0,tbt_mean_ms={pace.token_ms},tbt_stddev_ms=0"
    latency = "profile='instant'" if pace == AT_ONCE else paced
    config = rig.write("llmsim.toml", f"response.generator='fixed:{bodies.REPLY}'\nlatency={{{latency}}}\n")
    command = [peers.llmsim(), "serve", "--host", HOST, "-p", port, "-c", config]
    return serving(rig, command, port, f"/openai{bodies.PATH}")


def aimock(rig: Rig, pace: Pace = AT_ONCE) -> Serving:
    port = free_port()
    fixture: Json = {"match": {}, "response": {"content": bodies.REPLY}}
    if pace != AT_ONCE:
        fixture["streamingProfile"] = {"ttft": pace.first_ms, "tps": 1000 / pace.token_ms}
    fixtures = rig.write("aimock.json", bodies.compact({"fixtures": [fixture]}))
    piece = len(bodies.REPLY) // bodies.PIECES
    command = [peers.aimock(), "-h", HOST, "-p", port, "-f", fixtures, "-c", piece, "--log-level", "silent"]
    return serving(rig, command, port)
