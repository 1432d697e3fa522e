"""Carries out the container file's steps in a folder, as no container engine is at hand."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from tests.manual.pages import ROOT
from tests.support.parts import require

DEPLOY = ROOT / "deploy"


class Image:
    """The folder stands for `/`, and the tests' own Python for the base image."""

    def __init__(self, root):
        root.mkdir()
        self.root, self.folder = root, root
        self.environment = {"PATH": os.defpath}
        self.command = None
        text = (DEPLOY / "Containerfile").read_text().replace("\\\n", " ")
        for instruction, rest in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
            self._carry_out(
                instruction, re.sub(r"(?<=[ =])/(opt|src|data)\b", rf"{root}/\1", f" {rest}")
            )

    def _carry_out(self, instruction, rest):
        words = shlex.split(rest)
        match instruction:
            case "WORKDIR":
                self.folder = Path(words[0])
                self.folder.mkdir(exist_ok=True)
            case "COPY" if words[0].startswith("--from="):
                self._keep_only(Path(words[1]))
            case "COPY":
                for source in (ROOT / word for word in words[:-1]):
                    (shutil.copytree if source.is_dir() else shutil.copy)(
                        source, self.folder / words[-1]
                    )
            case "RUN":
                self._run(re.sub(r"--(owner|group) \d+", "", rest))
            case "ENV":
                for name, value in (word.split("=", 1) for word in words):
                    self.environment[name] = value.replace("$PATH", self.environment["PATH"])
            case "CMD":
                self.command = json.loads(rest)
            case _:
                assert instruction in ("FROM", "USER", "VOLUME", "EXPOSE"), instruction

    def _run(self, line):
        path = f"{Path(sys.executable).parent}:{os.defpath}"
        environment = os.environ | {"PATH": path, "HOME": str(self.root / "root")}
        done = subprocess.run(
            line, shell=True, cwd=self.folder, env=environment, capture_output=True, text=True
        )
        require(done.returncode == 0, f"The image's build needs a package index: {done.stderr}")

    def _keep_only(self, kept):
        """All else that the first stage made is gone in the second."""
        for path in [*self.root.iterdir(), *kept.parent.iterdir()]:
            if not kept.is_relative_to(path):
                shutil.rmtree(path)
        self.folder = self.root
