"""The flags, and when in a session each run begins and ends."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from . import summary
from .binary import Relay
from .gate import Recording, Replay, Run
from .layout import mentions_marker

NAME = "toolfare-session"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("toolfare")
    group.addoption(
        "--toolfare-record",
        action="append",
        metavar="[SDK=]URL",
        help="record the marked tests at this provider, paying only for what changed; may be repeated",
    )
    group.addoption("--toolfare-accept", action="store_true", help="write the marked tests' baselines")
    parser.addini("toolfare_limits", "limits of every marked test, such as cost_usd=+5%", type="args")
    parser.addini("toolfare_args", "more arguments for toolfare run, such as --set", type="args")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    session = _session(early_config)
    is_set_up = early_config.getini("toolfare_limits") or early_config.known_args_namespace.toolfare_record
    if is_set_up or mentions_marker(early_config):
        session.relay.divert()


def pytest_configure(config: pytest.Config) -> None:
    text = "replay the test's own recording, and hold it to its baseline and limits, such as cost_usd='+5%'"
    config.addinivalue_line("markers", f"toolfare(*limits, **limits): {text}")
    _session(config)


def _session(config: pytest.Config) -> Session:
    if not config.pluginmanager.has_plugin(NAME):
        config.pluginmanager.register(Session(config), NAME)
    session = config.pluginmanager.get_plugin(NAME)
    assert isinstance(session, Session)
    return session


class Session:
    """Starts no process and changes no variable until it is known to be needed."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._relay: Relay | None = None
        self._run: Run | None = None
        self._is_recording = self._is_called = self._has_failed = False
        # Of the recording run of the present test: what it adds to the summary, and its failure or skip.
        self._recorded: dict[str, Any] = {}
        self._unrecorded: pytest.TestReport | None = None
        self._summaries: dict[str, dict[str, Any]] = {}

    @property
    def relay(self) -> Relay:
        if self._relay is None:
            upstreams = getattr(self._config.known_args_namespace, "toolfare_record", None)
            self._relay = Relay(upstreams or [], self._config.rootpath)
            self._config.add_cleanup(self._close)
        return self._relay

    def _close(self) -> None:
        if self._run is not None:
            self._run.end(has_passed=False)
        self.relay.close()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_setupnodes(self) -> None:
        """Each worker has its own relay, and must inherit the user's environment."""
        if self._relay is not None:
            self._relay.restore()

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        """To record, a test runs twice, since a baseline is fair only if it was made by replay."""
        self._recorded, self._unrecorded = {}, None
        if item.get_closest_marker("toolfare") and self.relay.upstream_flags:
            self._is_recording = True
            # With its parent as the next test, only the function-scoped fixtures are torn down.
            reports = runtestprotocol(item, log=False, nextitem=item.parent)  # type: ignore[arg-type]
            self._is_recording = False
            self._unrecorded = next((report for report in reports if not report.passed), None)
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, None]:
        self._is_called = self._has_failed = False
        if item.get_closest_marker("toolfare"):
            self.relay.divert()
            self._run = (Recording if self._is_recording else Replay)(item, self.relay)
        elif self._relay is not None:
            self._relay.restore()
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any]) -> Generator[None, Any, None]:
        relay = self._relay
        # A wider fixture may make a client for marked tests, whichever test asks for it first.
        is_shared = fixturedef.scope != "function"
        borrows = relay is not None and is_shared and not relay.is_diverting
        if borrows:
            self.relay.divert()
        elif self._run is not None and not is_shared and self._unrecorded is None:
            self._run.begin()
        yield
        if borrows:
            self.relay.restore()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_call(self) -> None:
        if self._unrecorded is not None:
            pytest.fail("It could not be recorded.")
        if self._run is not None:
            self._run.begin()

    @pytest.hookimpl(hookwrapper=True, specname="pytest_runtest_call")
    def pytest_runtest_call_ends(self) -> Generator[None, Any, None]:
        yield
        self._is_called = True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        report: pytest.TestReport = (yield).get_result()
        run, is_last = self._run, self._is_called or (report.when == "setup" and not report.passed)
        # Subtests report while their test is still running.
        self._has_failed |= report.failed
        if run is None or not is_last:
            return
        self._run = None
        run.end(has_passed=report.passed and not self._has_failed)
        if self._unrecorded is not None:
            report.outcome, report.longrepr = self._unrecorded.outcome, self._unrecorded.longrepr
            _set_xfail(report, getattr(self._unrecorded, "wasxfail", None))
        elif run.problem is not None and not report.skipped:
            report.outcome, report.longrepr = "failed", run.problem
            _set_xfail(report, None)
        lists = {key: self._recorded.get(key, []) + run.summary.get(key, []) for key in ["notes", "warnings"]}
        # An attribute of a report also reaches xdist's controller.
        self._recorded = report.__dict__["toolfare"] = {**run.summary, **lists}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if "toolfare" in report.__dict__:
            self._summaries[report.nodeid] = report.__dict__["toolfare"]

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        lines = summary.lines(self._summaries, self._config.getoption("verbose") > 0)
        if lines:
            terminalreporter.section("toolfare: cost by test")
            terminalreporter.line("\n".join(lines))


def _set_xfail(report: pytest.TestReport, reason: str | None) -> None:
    report.__dict__.pop("wasxfail", None)
    if reason is not None:
        report.wasxfail = reason
