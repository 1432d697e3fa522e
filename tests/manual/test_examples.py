"""Every example in the manual is parsed, and those that need nothing from outside are run."""

import json
import re
import shlex
import shutil

import msgspec
import pytest

from lorelog.config.settings import Settings
from tests.cli.test_help import parsed
from tests.manual.pages import PAGES, ROOT, blocks_of, prose_of
from tests.release.surface import commands
from tests.release.tour import RECORDING
from tests.support.other_tools import ClaudeMem, write
from tests.support.transcripts import Claude, fix_the_tests

GUIDES = [page for page in PAGES if page.parent.name != "reference"]

# Another machine or program, a terminal, the service or an identity. Their own tests have those.
NEEDS_MORE = re.compile(
    r"--remote lab|--all-remotes|ollama|--self|--text$|cln_…|claude-mem:|\.mehmory"
    r"|^lorelog (serve|relay|sync|identity|device|pool|member|ui|init|uninstall|doctor)\b"
    r"|^lorelog (session (browse|open)|capture endpoint)"
)


def commands_of(page):
    for block in blocks_of(page, "sh"):
        for line in block.replace("\\\n", "").splitlines():
            words = shlex.split(line.removeprefix("sudo "), comments=True)
            if words[:1] == ["lorelog"]:
                yield words


def without_redirection(words):
    return words[: next((n for n, word in enumerate(words) if word in "<>|"), len(words))]


def of_each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@of_each(GUIDES)
def test_commands_and_settings_are_valid(page):
    for words in commands_of(page):
        assert parsed(without_redirection(words))
    every = commands()
    for mention in re.findall(r"`lorelog ([a-z][^`]*)`", " ".join(prose_of(page).split())):
        named = [name for name in every if f"{mention} ".startswith(f"{name} ")]
        assert named or any(name.startswith(f"{mention.removesuffix(' …')} ") for name in every)
        known = {o for name in named for p in every[name].params for o in p.opts + p.secondary_opts}
        assert set(re.findall(r"(?<!\S)--[a-z-]+", mention)) <= known | {"--help"}, mention
    for block in map(json.loads, blocks_of(page, "json")):
        if block.keys() & set(Settings.__struct_fields__):
            msgspec.convert(block, Settings)


@pytest.fixture
def names(machine):
    """A home with what the examples speak of. Returns what stands in for their placeholders."""
    transcript = fix_the_tests(Claude(machine, session="f2306703"))
    machine.read(transcript)
    for name in ("shop-api", "old-shop"):
        machine.save("It is a project", cwd=machine.folder(name))
    memory, _ = (machine.save("We use pnpm as our package manager") for _ in range(2))
    write(machine.project / "ops/runbooks/keys.md", "# Keys\n\nRotate the signing key yearly.\n")
    write(machine.project / "summary.md", "Half of it works.\n")
    write(machine.project / "secret.txt", "hunter-two\n")
    shutil.copy(RECORDING, machine.project / "exchange.jsonl")
    machine.folder("scratch/experiment"), machine.folder("backups")
    other = ClaudeMem(machine)
    other.observe(other.session("s1", "shop"), "The cache is warmed at night")
    write(machine.home / ".claude/projects/a-project/memory/style.md", "Prefer small commits.\n")
    write(machine.home / ".codex/memories/rollout_summaries/a.md", "# Cache\n\nIt is shared.\n")
    placeholders = {"FILE_OR_FOLDER": str(transcript.path), "FILE": "secret.txt", "42": "1"}
    return placeholders | {"mem_3kq7": memory, "mem_ufrl": memory, "ID": transcript.session}


def runnable(page):
    return [words for words in commands_of(page) if not NEEDS_MORE.search(" ".join(words))]


@of_each([page for page in GUIDES if runnable(page)])
def test_examples_run_in_order(page, machine, names):
    for name in ("request.json", "chat.jsonl", "draft.json"):
        for block in blocks_of(page, "json")[:1]:
            write(machine.project / name, block.replace("/path/to/project", str(machine.project)))
    for words in runnable(page):
        words = [re.sub("^~(?=/)", str(machine.home), names.get(word, word)) for word in words]
        stdin = (machine.project / words[-1]).read_bytes() if "<" in words else b""
        status, out, err = machine.cli(*without_redirection(words)[1:], "--yes", stdin=stdin)
        assert status == 0, f"{shlex.join(words)}\n{out}{err}"
