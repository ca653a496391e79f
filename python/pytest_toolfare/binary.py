"""The toolfare processes of a test session."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import MutableMapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

BEGAN = int(time.time())


@dataclass
class Ended:
    code: int
    stdout: str
    stderr: str

    @property
    def error(self) -> str:
        return ("\n" + self.stderr).partition("\nerror: ")[2].strip()

    @property
    def warnings(self) -> list[str]:
        return [line for line in self.stderr.splitlines() if line.startswith("warning: ")]


def executable() -> str:
    """The one that was installed with this plugin, even if its environment is not activated."""
    found = shutil.which("toolfare", path=sysconfig.get_path("scripts")) or shutil.which("toolfare")
    if found is None:
        raise pytest.UsageError("the toolfare binary is not on the PATH; install the wheel again")
    return found


class Process:
    """A toolfare command that is spoken to in lines. It ends with its stdin, even if pytest is killed."""

    def __init__(self, arguments: list[str], folder: Path, variables: dict[str, str]) -> None:
        # Each test would add its own summary and annotations to GitHub's page.
        of_github = ("GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY")
        self.variables = {name: value for name, value in variables.items() if name not in of_github}
        self._stderr = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
        self._process = subprocess.Popen(
            [executable(), *arguments],
            cwd=folder,
            env=self.variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            encoding="utf-8",
            # Ctrl-C is for pytest, which then ends this in good order.
            start_new_session=True,
        )

    def greeting(self) -> dict[str, Any] | None:
        """Its first line of JSON, or None if it ended first."""
        assert self._process.stdout
        return next((json.loads(line) for line in self._process.stdout if line.startswith("{")), None)

    def tell(self, line: str) -> None:
        """Returns once the line has been answered."""
        assert self._process.stdin and self._process.stdout
        print(line, file=self._process.stdin, flush=True)
        self._process.stdout.readline()

    def end(self, last_line: str = "") -> Ended:
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(OSError), self._process.stdin as stdin:
            stdin.write(last_line + "\n")
        with self._process.stdout as stdout, self._stderr as stderr:
            printed, code = stdout.read(), self._process.wait()
            stderr.seek(0)
            return Ended(code, printed, stderr.read())


class Relay:
    """One base URL for the whole session, which leads to the server of the test that is running."""

    def __init__(self, upstreams: list[str], folder: Path) -> None:
        self.folder = folder
        self.upstream_flags = [f"--upstream={upstream}" for upstream in upstreams]
        self._process = Process(["relay", *self.upstream_flags], folder, dict(os.environ))
        greeting = self._process.greeting()
        if greeting is None:
            raise pytest.UsageError(self._process.end().error.replace("--upstream", "--toolfare-record"))
        self._urls: list[str] = greeting["urls"]
        self._usual: dict[str, str | None] = greeting["env"]
        # By name: the value that was there, and the one that was put in its place.
        self._changed: dict[str, tuple[str | None, str | None]] = {}

    def divert(self, more: dict[str, str | None] | None = None) -> None:
        """Points the clients that are made from now on at the relay."""
        self.restore()
        for name, value in {**self._usual, **(more or {})}.items():
            self._changed[name] = (os.environ.get(name), value)
            _put(os.environ, name, value)

    def restore(self) -> None:
        self._undo_in(os.environ)
        self._changed.clear()

    @property
    def is_diverting(self) -> bool:
        return bool(self._changed)

    def start(self, arguments: list[str]) -> Process:
        """Starts a command in the environment that the user gave."""
        variables = dict(os.environ, TOOLFARE_TESTS_BEGAN=str(BEGAN))
        self._undo_in(variables)
        return Process(arguments, self.folder, variables)

    def connect(self, server: Process, given: dict[str, str]) -> None:
        """Leads to `server`, and takes on the variables that it has `given` its command."""
        names = ["TOOLFARE_URL", *(f"TOOLFARE_URL_{number + 1}" for number in range(1, len(self._urls)))]
        is_mock = "TOOLFARE_TOOLS_URL" in given
        urls = [given[names[0] if is_mock else name] for name in names]
        self._process.tell(" ".join(urls))

        def relayed(value: str) -> str:
            pairs = (pair for pair in zip(urls, self._urls) if (value + "/").startswith(pair[0] + "/"))
            return next((value.replace(*pair) for pair in pairs), value)

        changes = {name: relayed(it) for name, it in given.items() if server.variables.get(name) != it}
        self.divert({**dict.fromkeys(server.variables.keys() - given.keys()), **changes})

    def disconnect(self) -> None:
        self._process.tell("")
        self.divert()

    def close(self) -> None:
        self.restore()
        self._process.end()

    def _undo_in(self, variables: MutableMapping[str, str]) -> None:
        """What the user's code has set since is left as it is."""
        for name, (before, ours) in self._changed.items():
            if variables.get(name) == ours:
                _put(variables, name, before)


def _put(variables: MutableMapping[str, str], name: str, value: str | None) -> None:
    if value is None:
        variables.pop(name, None)
    else:
        variables[name] = value
