"""`lorelog pool token` and `lorelog pool pull`, for CI jobs and cloud agents."""

import os
from pathlib import Path

import click

from identity.codes import BadCode, Code, decode_code
from ledger.errors import LorelogError
from lorelog.cli import teams
from lorelog.cli.invocation import FILE, Command, Invocation
from lorelog.cli.output import announce, note, open_bar, say
from lorelog.config import file_editing
from lorelog.config.loading import POOL_TOKEN_VARIABLE
from lorelog.memory import memberships
from lorelog.recall.pools import label_of
from lorelog.sync import code_files, pool_tokens
from lorelog.text.amounts import counted


@click.command(cls=Command)
@teams.pool_option
@click.option("--out", type=FILE, required=True, help="A new file; - for standard output.")
@click.option("--name", help="What `member list` calls it. [default: token- and its ID's start]")
def token(cli: Invocation, pool: str | None, out: Path, name: str | None) -> None:
    """Make a read-only token for CI jobs and cloud agents. It reads all that is in the pool.

    It works until `lorelog member remove` revokes it, or this device leaves the pool.

    Example: lorelog pool token --pool shop-team --name ci --out token.txt
    """
    if to_file := str(out) != "-":
        code_files.require_new(cli.paths, out)
    elif cli.as_json:
        raise click.UsageError("With --json, give --out a file.")
    with teams.connected(cli, teams.chosen(cli, pool)) as team:
        member, secret = pool_tokens.issue(team, name)
    if to_file:
        code_files.create(out, f"{secret}\n")
    announce(
        f"Store it as the secret {POOL_TOKEN_VARIABLE}, and have each job run: lorelog pool pull\n"
        f"To revoke it: lorelog member remove {member.hex()[:12]} --pool {team.pool.hex()[:12]}"
    )
    made = f"Wrote a token for {teams.label(cli, team)} to {out}. Keep it out of Git."
    result = {"file": out, "pool": team.pool.hex(), "id": member.hex()}
    cli.emit(result, made if to_file else secret)


@click.command(cls=Command)
@click.option(
    "--token-file", type=FILE, help=f"- for standard input. [default: ${POOL_TOKEN_VARIABLE}]"
)
@click.option("--relay", metavar="URL", help="If this machine reaches the relay by another name.")
@click.option(
    "--inject/--no-inject",
    default=None,
    help="Give its memories to agents unasked. [default: yes, or as chosen before]",
)
def pull(cli: Invocation, token_file: Path | None, relay: str | None, inject: bool | None) -> None:
    """Fetch a team's memories with a token from `lorelog pool token`. It needs no identity.

    Example: lorelog pool pull --token-file token.txt
    """
    code = _read_token(token_file)
    if inject is None and memberships.membership_of(cli.store, code.pool) is None:
        inject = True
    with pool_tokens.TokenLink(cli.store, code, relay) as link, open_bar("Pulling") as on_page:
        link.on_page = on_page
        link.fetch(lambda error: announce(f"{error.message} Waiting {error.retry_after} s."))
    if inject is not None:
        file_editing.set_injected(cli.paths.config_file, code.pool, inject)
    count, unsettled = teams.count_memories(cli, code.pool), link.chain.unsettled()
    unread = sum(unsettled.get(state, 0) for state in ("withheld", "locked", "unreadable"))
    say(f"{label_of(cli.store.index, code.pool)} has {counted(count, 'memory')}.")
    if unread:
        note(f"{counted(unread, 'event')} did not arrive or open. The next pull asks again.")
    result = {"pool": code.pool.hex(), "relay": link.address.relay, "memories": count}
    cli.emit(result | {"received": link.replica.received, "unread": unread})


def _read_token(file: Path | None) -> Code:
    """Read the token from its file or variable. No error repeats it, since CI keeps its logs."""
    if file and "lorelog-pool-" in str(file) and not os.path.exists(file):
        hint = f"Give it a file's name, or put the token itself in {POOL_TOKEN_VARIABLE}."
        raise LorelogError("no_code", "There is no such file as --token-file names.", hint)
    text = code_files.read(file) if file else os.environ.get(POOL_TOKEN_VARIABLE, "")
    if not (file or text.strip()):
        message = f"There is no token: {POOL_TOKEN_VARIABLE} is empty or not set."
        hint = "Set it, or add --token-file FILE. CI gives no secrets to a fork's pull request."
        raise LorelogError("no_code", message, hint)
    try:
        return decode_code(text, "pool")
    except BadCode as error:
        source = file or POOL_TOKEN_VARIABLE
        hint = error.hint.replace("the file", "the file" if file else "that it holds no file name")
        raise BadCode(error.code, f"{source}: {error.message}", hint) from None
