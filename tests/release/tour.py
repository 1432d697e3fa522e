"""A day in which every command and MCP tool is used. It notes the fields that each one prints."""

import json
import re
import shlex
from collections import defaultdict
from pathlib import Path
from unittest import mock

from lorelog.agents.registry import AGENT_NAMES, INSTALLABLE
from lorelog.mcp.server import USUAL
from lorelog.sync import served_relay
from tests.release.surface import commands
from tests.support.ageing import distil, keep_for
from tests.support.machine import Machine, eventually
from tests.support.mcp import McpClient
from tests.support.other_tools import ClaudeMem, write
from tests.support.teams import Office, meet
from tests.support.transcripts import Claude, Codex, fix_the_tests

RECORDING = Path(__file__).parents[1] / "capture/recordings/a2a-unary.jsonl"
QUESTION = "Why do the checkout integration tests fail with a redis ConnectionError?"

_A_NAME = re.compile(r"(?!mem_|prj_|[0-9a-f]{12})[a-z][a-z0-9_]*")
_TYPES = {bool: "flag", int: "number", float: "number", str: "text", list: "list", dict: "object"}


def fields_of(value, path=""):
    """Each field's path, and that path with its type. Keys that are IDs or files are data."""
    found = {path, f"{path}:{_TYPES[type(value)]}"} if path and value is not None else {path}
    if isinstance(value, list):
        found.update(*(fields_of(item, f"{path}[]") for item in value))
    elif isinstance(value, dict):
        names = filter(_A_NAME.fullmatch, value)
        found.update(*(fields_of(value[name], f"{path}.{name}".lstrip(".")) for name in names))
    return found - {""}


class Tour:
    def __init__(self, folder, relay_port=0):
        self.relay_port = relay_port
        self.folder, self.printed = folder, defaultdict(set)

    def take(self, before_leaving=lambda office: None):
        """Returns the fields, by `json COMMAND` and `result TOOL`."""
        names, plain = sorted(commands(), key=len, reverse=True), Machine.cli

        def noting(machine, *arguments, **options):
            status, out, err = plain(machine, *arguments, **options)
            line = " ".join(map(str, arguments)) + " "
            name = next(name for name in names if line.startswith(f"{name} "))
            if "--json" in arguments:
                result = json.loads(out)
                self.printed["error" if "error" in result else f"json {name}"] |= fields_of(result)
            return status, out, err

        with (
            mock.patch.object(Machine, "cli", noting),
            Office(self.folder, self.relay_port) as office,
        ):
            self.office, self.ana = office, office.ana
            for part in (self.work, self.remember, self.bring, self.share, self.look, self.ask):
                part()
            before_leaving(office)
            self.leave()
        return dict(self.printed)

    def run(self, *lines, on=None):
        """Returns what the last line printed."""
        return [(on or self.ana)(*shlex.split(line)) for line in lines][-1]

    def work(self):
        ana = self.ana
        self.old = distil(ana, Codex(ana).prompt("We deploy with Helm.").reply("Noted.")).session
        keep_for(ana, 90)
        self.session = fix_the_tests(Claude(ana)).session
        ana.read(Codex(ana).prompt("Remember that staging listens on 5433.").reply("Noted."))
        where = "--protocol a2a --producer research --agent app --session a2a"
        self.run(*(f"{agent} import" for agent in AGENT_NAMES), "sweep")
        self.run(f"capture import {where} {RECORDING}", "pause", "resume", "repair reconcile")
        event = {
            "id": "1",
            "direction": "request",
            "data": json.loads(RECORDING.read_text().splitlines()[0]),
        }
        request = {"agent": "app", "session": "s", "protocol": "a2a", "events": [event]}
        self.run(f"capture protocol {ana.new_file(json.dumps(request))}")
        self.run(f"session annotate {self.session} --ticket SHOP-12 --tag ci --outcome worked")
        self.run(f"session context {self.session} --into {self.old}")

    def remember(self):
        ana = self.ana
        write(ana.project / "cart.py", "def total(items):\n    return sum(items)\n")
        first = ana.save("Prices are in cents", "Floats lost a cent.", "--file", "cart.py")
        self.memory = self.run(f"recall edit {first} --title 'Prices are whole cents'")["id"]
        todo, wrong, secret = (ana.save(t, kind="todo") for t in ("Drop npm", "Use yarn", "Zebra"))
        for _ in range(2):
            ana.save("Write commit subjects in the imperative", kind="preference")
        self.run(f"recall pin {self.memory} {todo}", f"recall unpin {todo}", f"recall done {todo}")
        self.run(f"recall confirm {todo}")
        self.run(f"recall retract {wrong} {todo} --reason 'We use pnpm'", f"recall restore {todo}")
        self.run(f"recall feedback {self.memory} useful", f"recall move {ana.save('Hi')} --global")
        self.run("remember The till prints twice", "forget till --yes", "forget --undo")
        self.run("config set log_level info", "config get log_level")
        self.run(f"erase {secret} --yes", "consolidate --yes")
        self.run(f"erase --text-file {ana.new_file('hunter-two-secret')} --redact --yes")
        for name in ("billing", "billing-old"):
            ana.save(f"Invoices of {name} are due in 30 days", cwd=ana.folder(name))
        self.run("project relate billing", "project merge billing-old billing")
        self.run("project alias billing https://example.com/acme/billing.git")
        self.run(f"project link billing {ana.folder('billing-copy')}", "project forbid openai")
        self.run(f"project set off --path '{ana.home}/clients/*'")

    def bring(self):
        ana, other = self.ana, ClaudeMem(self.ana)
        other.observe(other.session("s1", "shop"), "The cache is warmed at night")
        write(ana.home / "notes/deploys.md", "# Deploys\n\nNever on a Friday.\n")
        write(ana.project / "docs/guide.md", "# Refunds\n\nA refund takes three days.\n")
        lines = ana.new_file('{"kind": "lesson", "title": "Backups run at two"}\n')
        self.run(f"import jsonl {lines}", f"import markdown {ana.home}/notes", "import claude-mem")
        write(ana.home / ".claude/projects/a-project/memory/style.md", "Prefer small commits.\n")
        write(ana.home / ".codex/memories/rollout_summaries/a.md", "# Cache\n\nIt is shared.\n")
        self.run("import claude", "import codex --project-dir .")
        self.run("import list", "import undo claude-mem --yes")
        self.run("knowledge add manual --path docs --wait", "knowledge rename manual docs")
        self.run(f"export --format markdown --out {ana.home}/wiki")

    def share(self):
        office = self.office
        self.desktop, self.ben = office.pair("desktop"), office.admit("ben")
        self.run(f"pool bind {office.pool} --review --yes", f"pool inject {office.pool}")
        self.run(f"pool publish --pool {office.pool} {self.memory} --yes")
        self.run("pool publish --pool personal --all --yes")
        self.ana.save("Releases are cut on Mondays", kind="decision")
        self.run("pool review")
        office.share(self.ben, "The payment sandbox resets monthly")
        meet(self.ana, self.ben, self.desktop)

    def look(self):
        session = self.session
        self.run("status", "config", "config validate", "agents", "sync status", "extract jobs")
        self.run("recall list --all", "recall timeline", "recall search --explain prices")
        (self.lesson,) = self.ana.search("redis", "--kind", "lesson")
        self.run(f"recall get {self.lesson} --payloads", f"recall get {self.memory}")
        self.run("search redis", "review", "report")
        self.run("session list", "session search redis", f"session show {session}")
        self.run(f"session open {session} --dry-run", "project list", "project show")
        self.run("knowledge list", "knowledge status", "knowledge refresh --wait")
        self.run("knowledge search refund", "rules check", "rules explain hello", "rules replay")
        self.run("rules cleanup", "ledger verify", "recall compare --backend fts")
        event = self.run("ledger log")["events"][0]["id"]
        self.run(f"ledger show {event}", "identity show", "identity check", "device list")
        self.run("pool list", "member list", "doctor")
        self.ana.error("recall", "get", "mem_none")

    def ask(self):
        calls = {
            "memory_recall": {"query": "redis"},
            "memory_search": {"query": "redis"},
            "memory_timeline": {"anchor": self.lesson},
            "memory_get": {"id": self.lesson, "include_payloads": True},
            "memory_feedback": {"id": self.lesson, "verdict": "useful"},
            "memory_save": {"kind": "attempt", "title": "Mocking Redis hid the fault"},
            "memory_retract": {"id": self.ana.save("Tabs are fine"), "reason": "They are not."},
            "session_search": {"query": "redis"},
            "session_context": {"id": self.session},
            "knowledge_search": {"query": "refund"},
            "knowledge_manage": {"action": "list"},
        }
        assert set(calls) == set(USUAL)
        with McpClient(self.ana) as client:
            for name, arguments in calls.items():
                result = client.call(name, **arguments)
                assert "error" not in result, result
                self.printed[f"result {name}"] = fields_of(result)

    def leave(self):
        ana, office, pool = self.ana, self.office, self.office.pool
        ana.environment["LORELOG_LOCAL_LISTEN"] = "127.0.0.1:0"
        self.run("ui --no-open", "capture endpoint", "identity unlock")
        assert ana.prompt(QUESTION)
        eventually(lambda: self.run("recall served")["served"])
        self.run("serve stop", "rebuild", "extract history --yes", "extract rerun --all --dry-run")
        self.run("repair retry-jobs", "knowledge remove docs", "serve install --dry-run")
        for agent in INSTALLABLE:
            self.run(f"{agent} install --yes", f"{agent} uninstall --yes")
        self.run("init --yes --no-import", "agents update --yes", "serve stop")
        self.run("serve uninstall --dry-run", "demo", "completion bash")
        backup = ana.home / "backup.db"
        self.run(f"ledger backup {backup}", f"ledger restore {backup} --yes", "sync repair --yes")
        self.run(f"pool move {office.proxy.url} --yes")
        token = self.run(f"pool token --name ci --out {ana.new_file()}")["file"]
        self.run(f"pool pull --token-file {token}", on=office.device("job"))
        self.run(f"pool unpublish --pool {pool} {self.memory} --yes", f"pool unbind {pool}")
        self.run("member role Ben reader --yes", "member remove Ben --yes")
        self.run("device remove desktop --yes", f"pool leave {pool} --locally --yes")
        office.device("spare")(*office.device("spare").recovering(office.kit))
        self.run(f"identity replace-kit --kit {office.kit} --out {ana.new_file()} --yes")
        database = f"--database {office.site.database}"
        account = self.run(f"relay accounts list {database}")["accounts"][0]["id"]
        for verb in ("usage", "suspend", "resume", "quota --pools 9"):
            self.run(f"relay accounts {verb} {account} {database}")
        self.run(f"relay token --out {ana.new_file()} {database}", f"relay catch-up off {database}")
        served_relay.record(ana.paths, served_relay.ServedRelay(office.site.relay.url))
        self.run(f"relay status {database}")
        self.run(f"relay backup --out {(backup := ana.new_file())} {database}")
        self.run(f"relay restore {backup} --database {ana.new_file()}")
        (ana.paths.data / "notes.txt").write_text("Not lorelog's, so it is left.")
        self.run("uninstall --purge --dry-run")
