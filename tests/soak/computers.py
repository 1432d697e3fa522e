"""A scratch machine whose commands are real processes, and whose answers are all looked at."""

import json
import signal
import subprocess
import time
from contextlib import contextmanager

from lorelog.agents.setup.hooks import TIMEOUT_SECONDS
from lorelog.config.paths import Paths
from tests.soak import processes
from tests.soak.hardware import Clock, Disk
from tests.support.devices import Device

COMMAND_SECONDS = 150
FORESEEN = {"disk_full", "erasure_incomplete", "relay_down", "relay_unavailable", "database_down"}
HOOK_FILES = {"claude": ".claude/settings.json", "codex": ".codex/hooks.json"}


class Computer(Device):
    def __init__(self, home, journal):
        self.disk, self.clock = Disk(home / "disk"), Clock(home / "python")
        (self.disk.folder / "lorelog").mkdir()
        (home / "lorelog").symlink_to("disk/lorelog")
        super().__init__(home)
        self.paths = Paths.under(self.disk.folder / "lorelog")
        self.environment["LORELOG_HOME"] = str(self.disk.folder / "lorelog")
        self.journal, self.running, self._took = journal, set(), {}
        self.doom = lambda: None
        """After what share of its usual time to kill the next command, if at all."""
        self.is_steady = False
        """Its service is never killed."""

    @contextmanager
    def process(self, *arguments, **pipes):
        command = [self.clock.python, "-P", "-m", "lorelog", *map(str, arguments)]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE} | pipes
        with subprocess.Popen(
            command, cwd=self.project, env=self.environment, text=True, **pipes
        ) as process:
            self.running.add(process)
            try:
                yield process
            finally:
                self.running.remove(process)
                process.kill()

    def attempt(self, *arguments):
        """What the command printed, or None if it was killed."""
        what = f"{self.name}: {' '.join(map(str, arguments[:2]))}"
        with self.process(*arguments, "--json", stderr=subprocess.PIPE) as process:
            began = time.monotonic()
            if what in self._took and (share := self.doom()):
                try:
                    process.communicate(timeout=share * self._took[what])
                except subprocess.TimeoutExpired:
                    process.kill()
            out, err = process.communicate(timeout=COMMAND_SECONDS)
        self.journal.count("commands")
        if process.returncode == -signal.SIGKILL:
            self.journal.count("commands killed")
            return None
        self._took[what] = time.monotonic() - began
        if "Traceback" in err or process.returncode not in (0, 1) or not out:
            self.journal.fault("errors", f"{what} exited {process.returncode}: {err[-1500:]}")
            return None
        result = json.loads(out)
        for part in (result, *(result.get("pools", ()) if arguments[0] == "sync" else ())):
            self.weigh(what, part.get("error"))
        return result

    def weigh(self, what, error):
        if error:
            self.journal.error(error["code"])
            if error["code"] not in FORESEEN:
                self.journal.fault("errors", f"{what}: {error['code']}: {error['message']}")

    def must(self, *arguments):
        result = self.attempt(*arguments)
        assert succeeded(result), (arguments, result, self.journal.faults)
        return result

    def call_hook(self, event, transcript, **fields):
        """Run what the agent's settings name for this event."""
        settings = json.loads((self.home / HOOK_FILES[transcript.AGENT]).read_text())
        if event not in settings["hooks"]:
            return
        (handler,), began = settings["hooks"][event][0]["hooks"], time.monotonic()
        done = subprocess.run(
            handler["command"],
            shell=True,
            input=self.payload(event, transcript, **fields),
            capture_output=True,
            env=self.bare_environment,
            start_new_session=True,  # Or it would share its turns on a core with all the machines.
            timeout=COMMAND_SECONDS,
        )
        self.journal.hook_seconds.append(seconds := time.monotonic() - began)
        answer = json.loads(done.stdout or "{}")
        specific = answer.get("hookSpecificOutput", {})
        blocks = {"decision", "continue", "permissionDecision"} & {*answer, *specific}
        is_late = seconds > min(handler["timeout"], TIMEOUT_SECONDS)  # A planner would get longer.
        if done.returncode or done.stderr or blocks or is_late:
            how = f"exit {done.returncode} in {seconds:.1f} s, {done.stderr + done.stdout!r:.200}"
            self.journal.fault("hooks", f"{self.name}: {event}: {how}")
        if event == "UserPromptSubmit" and "[mem_" in specific.get("additionalContext", ""):
            self.journal.count("prompts given memories")

    def date(self, transcript):
        """Have the lines that follow carry this machine's time."""
        now = self.clock.now()
        seconds = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now))
        transcript.time = f"{seconds}.{int(now % 1 * 1000):03}Z"
        return transcript

    def services(self):
        mine = f"{self.paths.data} serve local"
        return [pid for pid, words in processes.living().items() if mine in words]


def succeeded(result):
    return result is not None and "error" not in result
