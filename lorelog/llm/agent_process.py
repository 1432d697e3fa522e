"""Runs an agent's program for one answer, in an empty folder, with limits, and without capture."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import msgspec

from ledger.errors import UNDECODABLE
from lorelog.config.providers import ClaudeCli, CodexCli, HeadlessCli
from lorelog.llm.provider import WITHHELD_VARIABLE, ModelCall, ModelFailure
from lorelog.policy.places import PROVIDER_FOLDER, PROVIDER_VARIABLE
from lorelog.system.pipes import exchange
from lorelog.system.processes import killing_group_after, start_detached

# A command that an agent runs inherits these, and they would tie the call to that agent's session.
_SESSION_VARIABLES = (
    "CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION", "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_ENV_FILE", "CLAUDE_PROJECT_DIR", "CODEX_THREAD_ID", "CODEX_SANDBOX", "LORELOG_",
)  # fmt: skip
# Under a service manager or a desktop app, PATH may lack the folders that installers use.
_HOME_FOLDERS = (
    ".local/bin", ".claude/local", ".npm-global/bin", ".volta/bin", ".bun/bin",
    ".local/share/pnpm", "Library/pnpm", ".local/share/fnm/aliases/default/bin",
    "Library/Application Support/fnm/aliases/default/bin", ".local/share/mise/shims",
    ".asdf/shims",
)  # fmt: skip
_SYSTEM_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin", "/home/linuxbrew/.linuxbrew/bin")

Line = TypeVar("Line")


class ProgramResult(NamedTuple):
    status: int
    output: bytes
    errors: str


class Program:
    def __init__(
        self, name: str, settings: ClaudeCli | CodexCli | HeadlessCli, **defaults: str
    ) -> None:
        """Find the program. `defaults` are variables for it, which the settings' own outrank."""
        binary, variables = settings.binary, defaults | settings.env
        kept = {
            key: text for key, text in os.environ.items() if not key.startswith(_SESSION_VARIABLES)
        }
        for withheld in variables.get(WITHHELD_VARIABLE, "").split():
            kept.pop(withheld, None)
        self.name, self._settings = name, settings
        self.environment = kept | variables | {PROVIDER_VARIABLE: "1"}
        found = _find(binary, self.environment.get("PATH") or os.defpath)
        if found is None:
            message = f"{name} was not found as `{binary}`. Give its whole path as `binary`."
            raise ModelFailure("provider_unusable", message)
        self._path, self.environment["PATH"] = found

    def require_one_home(self, variable: str, kind: str) -> None:
        """Raise `ModelFailure` if the agent has several home folders and none has been chosen."""
        if self._lacks(variable):
            raise ModelFailure(
                "destination_unknown",
                f"{self.name} is used with several folders, whose logins may differ. "
                f"Choose one as {variable} in `provider.{kind}.env`.",
            )

    def require_destinations(self, names: Iterable[str], given: Container[str], place: str) -> None:
        """Raise `ModelFailure` if a variable that was withheld is not `given` by any settings."""
        for name in names:
            if self._lacks(name) and name not in given:
                raise ModelFailure(
                    "destination_unknown",
                    f"{name} is set only in a shell's environment, and the service does not "
                    f"inherit it. Put it in {place}.",
                )

    def within_limit(self, reply: bytes) -> bytes:
        if len(reply) > self._settings.max_output_bytes:
            raise ModelFailure("output_too_large", f"The reply has {len(reply):,} bytes.")
        return reply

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
        seconds = min(call.seconds, self._settings.timeout_seconds)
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

    def _lacks(self, name: str) -> bool:
        """Whether the user's sessions have a variable that this process lacks."""
        withheld = self.environment.get(WITHHELD_VARIABLE, "").split()
        return name in withheld and name not in self.environment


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


def _find(binary: str, path: str) -> tuple[str, str] | None:
    """Return a program's absolute path, and a PATH on which that program finds Node."""
    binary, folders = os.path.expanduser(binary), path.split(os.pathsep)
    folders += [folder for folder in _usual_folders() if folder not in folders]
    if not (found := shutil.which(binary, path=os.pathsep.join(folders))):
        return None
    program = os.path.abspath(found)
    # The Node that installed a program is beside it, and the system's may be too old.
    if (own := os.path.dirname(program)) not in path.split(os.pathsep):
        folders.insert(0, own)
    return program, os.pathsep.join(folders)


def _usual_folders() -> list[str]:
    """The folders that installers use and that exist here, with nvm's newest Node first."""
    home = Path.home()
    of_nvm = sorted(
        [*home.glob(".nvm/versions/node/*/bin"), *home.glob(".config/nvm/versions/node/*/bin")],
        key=lambda folder: [int(number) for number in re.findall(r"\d+", folder.parent.name)],
        reverse=True,
    )
    folders = [*(home / name for name in _HOME_FOLDERS), *of_nvm, *map(Path, _SYSTEM_FOLDERS)]
    return [str(folder) for folder in folders if os.path.isdir(folder)]
