"""Puts a question about sessions to this machine, or to the remotes that the options name."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import click
import msgspec

from ledger.errors import LorelogError
from lorelog.cli import scope
from lorelog.cli.invocation import Invocation, flag
from lorelog.cli.output import note
from lorelog.sessions.queries import Answer, Scope, SessionQuery

if TYPE_CHECKING:
    from lorelog.sessions.ssh import RemoteReply

Result = TypeVar("Result", bound=msgspec.Struct)

one_remote_option = click.option("--remote", metavar="HOST", help="On another machine, over SSH.")
remotes_options = scope.OptionGroup(
    click.option(
        "--remote", "remote_names", multiple=True, metavar="HOST", help="Ask it too, over SSH."
    ),
    flag("--all-remotes", help="Ask every remote in the settings too."),
)


class MachineReport(msgspec.Struct, frozen=True):
    remote: str
    remote_version: str | None
    error: dict[str, str] | None
    note: str | None
    """Why the remote had nothing to search, which is not a failure."""


def emit_with_reports(
    cli: Invocation, result: Result, render: Callable[[Result], None], reports: list[MachineReport]
) -> int:
    """Print the result and each remote's problem. Return 1 if a remote failed, or else 0."""
    cli.emit(msgspec.structs.asdict(result) | {"remotes": reports}, lambda _: render(result))
    for report in reports:
        if report.error:
            cause = f"{report.error['message']} {report.error['hint']}".strip()
            note(f"Error: {report.remote} did not answer. {cause}")
        elif report.note:
            note(f"{report.remote}: {report.note}")
    return int(any(report.error for report in reports))


def ask_everywhere(
    cli: Invocation,
    question: SessionQuery[Answer],
    project: str | None,
    all_projects: bool,
    remote_names: tuple[str, ...],
    all_remotes: bool,
) -> tuple[list[tuple[str | None, Answer]], list[MachineReport]]:
    """Run a query here and on the chosen remotes. A named session need be on only one of them.

    Each answer comes with the name of its remote, or None for this machine.
    """
    answers: list[tuple[str | None, Answer]] = []
    reports, missing = [], None
    where = Scope(scope.Projects(project, all_projects).visible(cli), backend=cli.backend)
    try:
        answers.append((None, question.answer(cli.store, where)))
    except LorelogError as error:
        if error.code != "not_found":
            raise
        missing = error
    if remote_names or all_remotes:
        from lorelog.sessions import ssh

        chosen = ssh.chosen(cli.settings.sessions, remote_names, all_remotes)
        here = None if all_projects else scope.context(cli, project)
        for reply in ssh.ask(cli.store, chosen, question, here):
            if reply.answer:
                answers.append((reply.remote, reply.answer))
            reports.append(_report(reply))
    if missing and not answers:
        raise missing
    return answers, reports


def answer_of(
    cli: Invocation, question: SessionQuery[Answer], project: str | None, remote: str | None
) -> Answer:
    """Run a query on one machine: the `remote`, or else this one."""
    if remote is None:
        return question.answer(cli.store, Scope(scope.context(cli, project).visible))
    from lorelog.sessions import ssh

    chosen = ssh.chosen(cli.settings.sessions, [remote], every=False)
    named = scope.context(cli, project) if project else None
    return ssh.ask(cli.store, chosen, question, named)[0].required()


def _report(reply: "RemoteReply[Answer]") -> MachineReport:
    error = reply.error
    if error and error.code == "not_found":
        why = f"{error.message} {error.hint}"
        return MachineReport(reply.remote, reply.remote_version, None, why)
    failure = msgspec.structs.asdict(error) if error else None
    return MachineReport(reply.remote, reply.remote_version, failure, None)
