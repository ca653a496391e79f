"""One run of one marked test, as the command of `toolfare run` or `toolfare record`."""

from __future__ import annotations

import json
import re
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

import pytest

from .binary import Ended, Process, Relay, executable
from .layout import folder_of

USUAL_LIMITS = ["input_tokens=+5%", "round_trips=+0"]
USUAL_COST_LIMIT = "cost_usd=+5%"
RECORD = "pytest --toolfare-record URL"


class Run:
    """`problem` says why the test fails, whatever it does itself."""

    def __init__(self, test: pytest.Item, relay: Relay) -> None:
        self.test, self.relay, self.folder = test, relay, folder_of(test)
        self.traces, self.baseline = self.folder / "traces", self.folder / "baseline.json"
        self.problem: str | None = None
        self.summary: dict[str, Any] = {}
        self.has_begun = False
        self._server: Process | None = None

    def begin(self) -> None:
        if self.has_begun:
            return
        self.has_begun = True
        arguments = self._arguments()
        if self.problem is None:
            server = self.relay.start([*arguments, "--", executable(), "relay", "--stand-in"])
            greeting = server.greeting()
            if greeting is None:
                self.problem = server.end().error
            else:
                self._server = server
                self.relay.connect(server, greeting["env"])

    def end(self, has_passed: bool) -> None:
        """Nothing is recorded or accepted unless the test has passed."""
        server, self._server = self._server, None
        if server is not None:
            self.relay.disconnect()
            self._conclude(server.end("passed" if has_passed else "failed"), has_passed)

    def _arguments(self) -> list[str]:
        raise NotImplementedError

    def _conclude(self, ended: Ended, has_passed: bool) -> None:
        raise NotImplementedError

    def _shown(self, path: Path) -> str:
        root = self.test.config.rootpath
        return str(path.relative_to(root) if root in path.parents else path)


class Recording(Run):
    """Leaves the baseline alone, whatever the test now asks, so that it cannot hide a rise."""

    def _arguments(self) -> list[str]:
        return ["record", *self.relay.upstream_flags, "--resume", f"--out={self._shown(self.traces)}"]

    def _conclude(self, ended: Ended, has_passed: bool) -> None:
        paid = re.search(r"^Paid for (.*?), reused", ended.stderr, re.MULTILINE)
        self.summary = {"warnings": ended.warnings, "notes": [f"paid for {paid[1]}"] if paid else []}
        if ended.code != 0 and has_passed:
            self.problem = ended.error
        elif ended.code != 0:
            kept = self.traces / ".unfinished"
            remark = f"Recording again reuses the replies in {self._shown(kept)}; delete it to ask afresh."
            self.summary["warnings"] += [remark] if kept.exists() else []


class Replay(Run):
    def _arguments(self) -> list[str]:
        config = self.test.config
        is_new = bool(self.relay.upstream_flags) and not self.baseline.exists()
        self._accepts = is_new or config.getoption("toolfare_accept")
        limits = self._limits()
        if not any(self.traces.glob("[!.]*")):
            self.problem = f"There is no recording in {self._shown(self.traces)}. Make one with {RECORD}."
        elif not (self._accepts or self.baseline.exists()):
            self.problem = (
                f"There is no {self._shown(self.baseline)}. Write it with pytest --toolfare-accept."
            )
        elif any(limit.startswith("peak_memory_bytes") for limit in limits):
            self.problem = "peak_memory_bytes cannot be measured for one test; remove that limit."
        self._out = Path(tempfile.mkdtemp(prefix="toolfare-"))
        weakref.finalize(self, shutil.rmtree, self._out)
        return [
            *[
                "run",
                self._shown(self.traces),
                f"--out={self._out}",
                f"--baseline={self._shown(self.baseline)}",
            ],
            *(["--update-baseline"] if self._accepts else []),
            *(f"--limit={limit}" for limit in limits),
            *config.getini("toolfare_args"),
        ]

    def _limits(self) -> list[str]:
        """A nearer limit replaces a farther one on the same figure, if both are relative or both absolute."""
        limits = (
            self.test.config.getini("toolfare_limits")
            or USUAL_LIMITS + [USUAL_COST_LIMIT] * self._is_priced()
        )
        for marker in reversed(list(self.test.iter_markers("toolfare"))):
            named = (
                (name, it if isinstance(it, (list, tuple)) else [it]) for name, it in marker.kwargs.items()
            )
            limits = [
                *limits,
                *map(str, marker.args),
                *(f"{name}={it}" for name, bounds in named for it in bounds),
            ]
        parts = (limit.replace(" ", "").partition("=") for limit in limits)
        kinds = ((figure, bound.startswith(("+", "-"))) for figure, _, bound in parts)
        return list(dict(zip(kinds, limits)).values())

    def _is_priced(self) -> bool:
        """A cost limit on a model without a price could only fail."""
        try:
            return "cost_usd" in json.loads(self.baseline.read_bytes())["variants"][0]["figures"]
        except (OSError, ValueError, LookupError):
            return True

    def _conclude(self, ended: Ended, has_passed: bool) -> None:
        variant, compared = self._variant_in("result.json"), self._variant_in("comparison.json")
        has_diverged = variant.get("requests", {}).get("diverged", 0) > 0
        if ended.code != 0 and (has_passed or has_diverged):
            self.problem = self._verdict(ended, compared.get("unpaired", {}))
        self.summary = {
            "warnings": [it for it in ended.warnings if "tools really run" not in it and has_passed]
        }
        # The figures of a run that broke off would look like a saving.
        if has_passed and variant and variant["outcomes"].get("diverged", 0) == 0 and not has_diverged:
            count, means = variant["conversations"], variant["per_conversation"]
            costs = [it for it in compared.get("figures", []) if it["figure"] == "cost_usd"]
            self.summary["figures"] = {
                **{
                    name: it["mean"] * count
                    for name, it in means.items()
                    if it and it.get("mean") is not None
                },
                "basis": (means.get("cost_usd") or means["input_tokens"])["basis"],
                "change": next(
                    (it["new"] / it["base"] - 1 for it in costs if it.get("base") and it.get("new")), None
                ),
            }
        is_written = self._accepts and ended.code == 0
        self.summary["notes"] = ["baseline written"] if is_written else compared.get("changes", [])

    def _variant_in(self, name: str) -> dict[str, Any]:
        file = self._out / name
        return next(iter(json.loads(file.read_bytes())["variants"] if file.exists() else []), {})

    def _verdict(self, ended: Ended, unpaired: dict[str, list[str]]) -> str:
        """The gate's own words, with pytest's flags in place of the command line's."""
        is_judged = ended.code == 1 and not self._accepts
        # The first line of the gate's error repeats its finding.
        parts = [ended.stdout.strip(), ended.error.partition("\n")[2]] if is_judged else [ended.error]
        text = re.sub(
            r"(--baseline\s+\S+\s+)?--update-baseline", "--toolfare-accept", "\n".join(filter(None, parts))
        )
        text = re.sub(r"toolfare\s+record\s+--re(sume|place)", RECORD, text)
        if unpaired.get("gone") and unpaired.get("new"):
            text += "\nThe user's message is not the baseline's, so the two cannot be compared."
        return f"{text}\nThis test's recording is in {self._shown(self.traces)}"
