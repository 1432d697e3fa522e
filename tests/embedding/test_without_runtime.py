"""On a Mac that ONNX Runtime has no build for, lorelog installs, and searches by words."""

import json
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.other_tools import write


@pytest.mark.parametrize(
    ("python", "system", "release", "processor", "is_wanted"),
    [
        ("3.14", "darwin", "24.6.0", "x86_64", False),
        ("3.14", "darwin", "22.6.0", "arm64", False),
        ("3.14", "darwin", "23.6.0", "arm64", True),
        ("3.13", "darwin", "22.6.0", "x86_64", True),
        ("3.14", "linux", "6.1.22.3-13-amd64", "x86_64", True),
    ],
)
def test_it_is_required_only_where_it_has_a_wheel(python, system, release, processor, is_wanted):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    (runtime,) = (r for r in map(Requirement, project["dependencies"]) if r.name == "onnxruntime")
    platform = {"sys_platform": system, "platform_release": release, "platform_machine": processor}
    assert runtime.marker.evaluate(platform | {"python_version": python}) is is_wanted


def test_search_goes_by_words_downloads_nothing_and_says_why(machine):
    hide = write(
        machine.home / "site/sitecustomize.py", "import sys; sys.modules['onnxruntime'] = None"
    )
    variables = {"PYTHONPATH": str(hide.parent), "LORELOG_RECALL_BACKEND": "hybrid"}

    def run(*arguments):
        return machine.start(*arguments, env=machine.environment | variables).communicate()[0]

    id = machine.save("Staging needs the VPN")
    found = json.loads(run("recall", "search", "staging", "--json"))
    assert [hit["id"] for hit in found["hits"]] == [id]
    assert found["fallback"]["code"] == "onnxruntime_missing"
    assert "Python 3.13" in json.loads(run("sweep", "--json"))["fallback"]["hint"]
    assert not machine.paths.models.exists()
    assert "by words alone, as ONNX Runtime is not installed" in run("status")
    (check,) = (c for c in json.loads(run("doctor", "--json"))["checks"] if c["name"] == "search")
    assert (check["status"], check["summary"]) == ("warn", "by words alone: onnxruntime missing")
