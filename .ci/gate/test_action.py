"""Runs the steps of action.yml as GitHub's runner would, and checks the files made for other tools."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
import unittest
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_bytes())
TOOLFARE = os.environ["TOOLFARE"]
# Building takes minutes, and another step tests it. This puts the binary where Cargo would.
CARGO = """#!/bin/sh -e
[ "$1 $2 $3 $5" = "install --locked --path --root" ] && [ -f "$4/src/main.rs" ] || exit 1
mkdir -p "$6/bin" && ln -s "$TOOLFARE" "$6/bin/toolfare"
"""


class Action(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copytree(ROOT / "examples/support-agent", self.folder / "my agent")
        (self.folder / "cargo").write_text(CARGO)
        (self.folder / "cargo").chmod(0o755)
        self.context = {f"inputs.{name}": it["default"] for name, it in ACTION["inputs"].items()}
        self.context |= {"inputs.working-directory": "my agent", "inputs.baseline": "baseline.json"}
        self.context["steps.cache.outputs.cache-hit"] = "false"

    def expand(self, text):
        return re.sub(r"\$\{\{ (\S+) }}", lambda found: self.context[found[1]], text)

    def holds(self, condition):
        terms = (re.fullmatch(r"(\S+) ([=!])= '(.*)'", term).groups() for term in condition.split(" && "))
        return all((self.context[name] == value) == (operator == "=") for name, operator, value in terms)

    def run_steps(self, **inputs):
        """The last step's process, and the action's outputs."""
        self.context |= {f"inputs.{name}": value for name, value in inputs.items()}
        for step in ACTION["runs"]["steps"]:
            if "uses" in step or ("if" in step and not self.holds(step["if"])):
                continue
            written = self.folder / f"{step['id']}.output"
            written.touch()
            environment = os.environ | {
                "PATH": f"{self.folder}:{Path(sys.executable).parent}:{os.environ['PATH']}",
                "GITHUB_ACTIONS": "true",
                "GITHUB_ACTION_PATH": str(ROOT),
                "GITHUB_OUTPUT": str(written),
                "GITHUB_STEP_SUMMARY": str(self.folder / "summary.md"),
                "RUNNER_TEMP": str(self.folder),
            }
            environment |= {name: self.expand(value) for name, value in step.get("env", {}).items()}
            ran = subprocess.run(
                [step["shell"], "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                cwd=self.folder / self.expand(step.get("working-directory", ".")),
                env=environment,
                capture_output=True,
                text=True,
            )
            self.assertTrue(ran.returncode == 0 or step["id"] == "gate", ran.stderr)
            outputs = (line.split("=", 1) for line in written.read_text().splitlines())
            self.context |= {f"steps.{step['id']}.outputs.{name}": value for name, value in outputs}
        return ran, {name: self.expand(it["value"]) for name, it in ACTION["outputs"].items()}

    def test_it_installs_toolfare_and_passes_the_example(self):
        ran, outputs = self.run_steps(command="python 'agent.py' --stub")
        self.assertEqual((ran.returncode, outputs["passed"]), (0, "true"), ran.stderr)
        self.assertRegex(self.context["steps.source.outputs.digest"], "^[0-9a-f]{40,}$")
        self.assertIn("Where is my tent?", ran.stdout)
        self.assertEqual((self.folder / "summary.md").read_bytes(), Path(outputs["markdown"]).read_bytes())

    def test_a_broken_limit_fails_the_step_with_an_annotation(self):
        name = "<script>&"
        arguments = f"--set tools.{name}.description=New"
        ran, outputs = self.run_steps(
            binary=TOOLFARE, limits="input_tokens=+0\nseconds=1h", arguments=arguments
        )
        self.assertEqual((ran.returncode, outputs["passed"]), (1, "false"), ran.stderr)
        self.assertIn(f"\n::error title=toolfare::Failed: 1 tool newly offered: {name}.", ran.stdout)
        junit = ElementTree.parse(self.folder / "my agent/toolfare-out/junit.xml")
        self.assertIn(name, junit.find(".//testcase[@name='input_tokens=+0']/failure").text)
        self.assertEqual(len(junit.find(".//testcase[@name='seconds=1h']")), 0)


class Schema(unittest.TestCase):
    def test_a_validator_takes_every_scenario_of_the_project_and_no_unknown_key(self):
        schema = json.loads((ROOT / "docs/toolfare.schema.json").read_bytes())
        jsonschema.Draft7Validator.check_schema(schema)
        validator = jsonschema.Draft7Validator(schema)
        scenarios = [*ROOT.glob("fixtures/workloads/*/*.toml"), *ROOT.glob("examples/*/toolfare.toml")]
        self.assertGreater(len(scenarios), 1)
        for path in scenarios:
            with self.subTest(path):
                validator.validate(tomllib.loads(path.read_text(encoding="utf-8")))
        self.assertTrue(validator.is_valid({"limits": {"seconds": {"p95": "30s"}, "cost_usd.max": 1}}))
        for wrong in ({"trace": []}, {"variants": {"a": {"agnet": {}}}}, {"limits": {"cost": 1}}):
            self.assertFalse(validator.is_valid(wrong), wrong)
