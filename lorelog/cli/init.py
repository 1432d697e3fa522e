"""`lorelog init`: connects the agents, imports their history and chooses a provider."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import click

from ledger.errors import LorelogError
from ledger.event import now
from lorelog.agents.registry import AGENTS, INSTALLABLE, installer_of
from lorelog.agents.setup.options import InstallOptions
from lorelog.agents.setup.plan import FileChange, InstallPlan
from lorelog.app import first_run
from lorelog.app.ingest import IngestResult
from lorelog.capture.transcript_discovery import ProjectHistory
from lorelog.cli import learning, scope
from lorelog.cli.capture import run_import
from lorelog.cli.importers import offer_own_memories
from lorelog.cli.invocation import Command, Invocation, confirming, flag
from lorelog.cli.output import announce, print_intake, say, table
from lorelog.client import control
from lorelog.config.settings import LOCAL_MODEL
from lorelog.health.agents import is_found
from lorelog.importers import other_hooks
from lorelog.memory import status
from lorelog.memory.consolidation.retraction_reasons import UNWANTED
from lorelog.policy import gate, rule_changes
from lorelog.policy.project_context import context_at
from lorelog.recall import memory_search
from lorelog.recall.projects import cause_of
from lorelog.text import times
from lorelog.text.amounts import counted
from projections import projects
from projections.memory_queries import Memory

_IMPORT_ONLY = "Only its history is read."
_DOWNLOAD = (
    "To search by meaning, lorelog downloads a 23 MB model from Hugging Face once, and runs it "
    "here. If you write a language other than English, it adds a multilingual one of 220 MB. "
    "With `recall_search.backend` set to `fts` it downloads neither."
)


@click.command(cls=Command)
@click.option(
    "--agent", "agents", multiple=True, type=click.Choice(list(AGENTS)), help="Only this agent."
)
@click.option(
    "--exclude", multiple=True, metavar="PATTERN", help="Never read projects at this path."
)
@flag("--no-import", help="Leave past sessions alone.")
@click.option("--since", metavar="WHEN", help="Import only sessions since: a date, or 90d.")
@click.option(
    "--learn-with",
    type=click.Choice(["agent", "rules"]),
    help="Who keeps the notes: your own agent's model, or the built-in rules.",
)
@learning.budget_option
@flag("--no-trust-tools", help="Have agents ask before using memory tools.")
@flag("--dry-run", help="Only show what would change.")
@confirming
def init(
    cli: Invocation,
    agents: Sequence[str],
    exclude: tuple[str, ...],
    no_import: bool,
    since: str | None,
    learn_with: str | None,
    budget: int | None,
    no_trust_tools: bool,
    dry_run: bool,
) -> None:
    """Connect the agents on this machine, and learn from their history.

    Example: lorelog init --exclude '~/clients/*'
    """
    search = cli.settings.recall_search  # Broken settings stop this before anything is changed.
    oldest = times.parse_option(since)
    agents = agents or _detected_agents()
    if learn_with == "agent":
        learning.installed_models(cli).require_one()
    options = InstallOptions(trust_tools=not no_trust_tools)
    installers = {agent: installer_of(agent) for agent in agents if agent in INSTALLABLE}
    plans = {agent: each.plan_install(cli.paths, options) for agent, each in installers.items()}
    changes = {agent: plan.changes for agent, plan in plans.items()}
    description = _describe(agents, plans)
    if downloads := search.provider == LOCAL_MODEL and not search.model_dir:
        description += f"\n\n{_DOWNLOAD}"
    warnings = other_hooks.warnings(os.environ, Path.cwd())
    description = "\n\n".join([description, *warnings])
    if dry_run:
        preview = {"agents": agents, "changes": changes, "warnings": warnings, "dry_run": True}
        description += f"\n\n{learning.preview(cli, learn_with)}"
        cli.emit(preview, description.rstrip())
        return
    cli.confirm(f"{description}\n", "Go on?", default=True)

    # Rules come first: from the moment that hooks are installed, they read.
    result = IngestResult()
    transcripts, found = first_run.find_history(cli.store, agents, exclude, oldest, result)
    if found and not cli.yes:
        found = _leave_some_out(cli, found)
    for installer in installers.values():
        installer.plan_install(cli.paths, options).apply()

    size = f"{max(0.1, sum(project.size for project in found) / 1e6):,.1f} MB"
    question = f"Import the history of {counted(len(found), 'project')} ({size})?"
    imports = not no_import and (cli.yes or not found or click.confirm(question, True, err=True))
    if found and imports:
        wanted = {transcript for project in found for transcript in project.transcripts}
        run_import(cli, [transcript for transcript in transcripts if transcript in wanted], result)
    copied = {} if no_import else offer_own_memories(cli, agents, since)
    how = learning.choose(cli, learn_with, since=oldest if imports else now(), budget=budget)
    if how.queued and not cli.yes:
        learning.read_while_watched(cli)

    if downloads:  # So that the first session finds the model and the vectors ready.
        control.start_or_wake(cli.paths)
    notes = [text for plan in plans.values() for text in plan.notes]
    notes += filter(None, [how.remark])
    learned = first_run.sample_memories(cli.store, scope.context(cli, None))
    inferred = first_run.inferred_preferences(cli.store)
    outcome = {
        "agents": agents,
        "changes": changes,
        "imported": result,
        "imported_memories": copied,
        "memories": memory_search.as_hits(learned),
        "preferences": memory_search.as_hits(inferred),
        "learning": how,
        "notes": notes,
        "warnings": warnings,
    }
    cli.emit(outcome, lambda _: _conclude(cli, result, learned, inferred, notes))


def _detected_agents() -> list[str]:
    if found := [agent for agent in AGENTS if is_found(agent)]:
        return found
    raise LorelogError(
        "no_agents",
        f"None of {', '.join(AGENTS.values())} was found on this machine.",
        "Install one first, or name it with --agent. `lorelog demo` needs none.",
    )


def _describe(agents: Sequence[str], plans: dict[str, InstallPlan]) -> str:
    """Describe each agent's install plan. A file that several agents share is named once."""
    sections, named = [], list[FileChange]()
    for agent in agents:
        plan = plans.get(agent)
        sections.append(f"{AGENTS[agent]}:\n{plan.describe(but=named) if plan else _IMPORT_ONLY}")
        named += plan.changes if plan else []
    return "\n\n".join(sections)


def _leave_some_out(cli: Invocation, found: list[ProjectHistory]) -> list[ProjectHistory]:
    """Ask which projects to switch off, and return the others."""
    announce("\nYour agents have worked in these projects:")
    for number, project in enumerate(found, 1):
        place = project.project_context.checkout.main if project.project_context.checkout else ""
        announce(f"{number:>4}  {place}  ({counted(len(project.transcripts), 'transcript')})")
    unwanted = _ask_for_numbers("Leave any out, now and from now on?", len(found))
    for number in unwanted:
        rule_changes.set_project_mode(cli.store, found[number].project_context, "off")
    kept = []
    for project in (project for number, project in enumerate(found) if number not in unwanted):
        checkout = project.project_context.checkout
        context = context_at(cli.store.index, cli.settings, checkout.root) if checkout else None
        if checkout and context and (why := context.denial(gate.RECORD)):
            announce(f"{checkout.main} is left out too, since {cause_of(context)}. {why.hint}")
        else:
            kept.append(project)
    return kept


def _conclude(
    cli: Invocation,
    result: IngestResult,
    learned: list[Memory],
    inferred: list[Memory],
    notes: list[str],
) -> None:
    """Print what was learned, and offer to drop inferred preferences."""
    names = {id: p.name for p in projects.every(cli.store.index) for id in p.members}
    if result.transcripts or result.skipped:
        print_intake(result)
    if learned:
        say("\nSome of what your agents now know:")
        rows = [(names.get(m.project, "global"), m.kind, m.title) for m in learned]
        table(("Project", "Kind", "Memory"), rows)
    if inferred:
        say("\nThese read like standing preferences, so each new session will be told them:")
        rows = [
            (memory.id if cli.yes else str(n), names.get(memory.project, "global"), memory.title)
            for n, memory in enumerate(inferred, 1)
        ]
        table(("ID" if cli.yes else "#", "Project", "Preference"), rows)
        dropped = set() if cli.yes else _ask_for_numbers("Drop any?", len(inferred))
        for number in dropped:
            status.retract(cli.store, inferred[number], UNWANTED)
        advice = "`lorelog forget ID` drops one at any time."
        say(f"Dropped {len(dropped)}." if dropped else advice)
    say("\nlorelog is set up. Work as usual: each new session starts with what is known.")
    for text in notes:
        say(text)


def _ask_for_numbers(question: str, count: int) -> set[int]:
    """Ask for list numbers and ranges such as 2-4, and return them as indexes from 0."""

    def chosen(answer: str) -> set[int]:
        numbers: set[int] = set()
        if answer.strip().lower() in ("n", "no", "none"):
            return numbers
        for piece in re.split(r"[\s,;]+", re.sub(r"\s*[-–]\s*", "-", answer.strip(" ,;."))):
            span = re.fullmatch(r"([0-9]{1,6})(?:-([0-9]{1,6}))?", piece)
            if span and 1 <= int(span[1]) <= int(span[2] or span[1]) <= count:
                numbers.update(range(int(span[1]) - 1, int(span[2] or span[1])))
            elif piece:
                raise click.BadParameter(f"`{piece}` is not a number from 1 to {count}.")
        return numbers

    prompt = f"{question} Type their numbers, or Enter for none"
    answer: set[int] = click.prompt(prompt, "", show_default=False, value_proc=chosen, err=True)
    return answer
