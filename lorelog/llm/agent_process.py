"""Runs an agent's program for one answer, in an empty folder, with limits, and without capture."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from ledger.errors import UNDECODABLE
from lorelog.llm import program_lookup
from lorelog.llm.provider import WITHHELD_VARIABLE, ModelCall, ModelFailure
from lorelog.policy.places import PROVIDER_FOLDER, PROVIDER_VARIABLE
from lorelog.system.pipes import exchange
from lorelog.system.processes import killing_group_after, start_detached

# A command that an agent runs inherits these, and they would tie the call to that agent's session.
_SESSION_VARIABLES = (
    "CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION", "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_ENV_FILE", "CLAUDE_PROJECT_DIR", "CODEX_THREAD_ID", "CODEX_SANDBOX", "LORELOG_",
)  # fmt: skip

Line = TypeVar("Line")


class ProgramResult(NamedTuple):
    status: int
    output: bytes
    errors: str


class Program:
    def __init__(
        self, name: str, binary: str, variables: Mapping[str, str], seconds: float
    ) -> None:
        kept = {
            key: text for key, text in os.environ.items() if not key.startswith(_SESSION_VARIABLES)
        }
        for withheld in variables.get(WITHHELD_VARIABLE, "").split():
            kept.pop(withheld, None)
        self.name, self._seconds = name, seconds
        self.environment = kept | dict(variables) | {PROVIDER_VARIABLE: "1"}
        found = program_lookup.find(binary, self.environment.get("PATH") or os.defpath)
        if found is None:
            message = f"{name} was not found as `{binary}`. Give its whole path as `binary`."
            raise ModelFailure("provider_unusable", message)
        self._path, self.environment["PATH"] = found

    def lacks(self, *names: str) -> list[str]:
        """List the named variables that the user's sessions have and this process lacks."""
        withheld = self.environment.get(WITHHELD_VARIABLE, "").split()
        return [name for name in names if name in withheld and name not in self.environment]

    def require_one_home(self, variable: str, kind: str) -> None:
        """Raise `ModelFailure` if the agent has several home folders and none has been chosen."""
        if self.lacks(variable):
            raise ModelFailure(
                "destination_unknown",
                f"{self.name} is used with several folders, whose logins may differ. "
                f"Choose one as {variable} in `provider.{kind}.env`.",
            )

    def run(
        self,
        arguments: Sequence[str],
        folder: Path,
        call: ModelCall,
        text: str = "",
        *,
        variables: Mapping[str, str] | None = None,
        most_bytes: int = 16 << 20,
        until: Callable[[bytes], bool] | None = None,
        keep_open: bool = False,
    ) -> ProgramResult:
        """Run the program on `text`. With `until`, it is ended once its output satisfies that.

        Its input is closed after `text`, unless `keep_open` is set.
        """
        try:
            process = start_detached(
                [self._path, *arguments],
                cwd=folder,
                env={**self.environment, **(variables or {}), "PWD": str(folder)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
            )
        except OSError as error:
            raise ModelFailure(
                "provider_unusable", f"{self.name} does not start: {error.strerror}."
            ) from None
        seconds = min(call.seconds, self._seconds)
        deadline, output, errors = time.monotonic() + seconds, bytearray(), bytearray()
        with process, killing_group_after(process.pid):
            for _ in exchange(process, text.encode(), output, errors, keep_open=keep_open):
                if until and until(bytes(output)):
                    return ProgramResult(0, bytes(output), "")
                if len(output) > most_bytes:
                    message = f"{self.name} wrote over {most_bytes:,} bytes."
                    raise ModelFailure("output_too_large", message)
                if call.stopping.is_set():
                    raise ModelFailure("interrupted", "The call was stopped.")
                if time.monotonic() > deadline:
                    raise ModelFailure("timeout", f"{self.name} did not answer in {seconds:g} s.")
        return ProgramResult(process.returncode, bytes(output), errors.decode(errors="replace"))


@contextmanager
def empty_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=PROVIDER_FOLDER) as name:
        yield Path(name)


def decode_lines(output: bytes, shape: type[Line]) -> list[Line]:
    """Decode the JSON lines that fit `shape`. Others are skipped, as new versions add kinds."""
    found = []
    for line in output.splitlines():
        with suppress(*UNDECODABLE):
            found.append(msgspec.json.decode(line, type=shape))
    return found
