"""`lorelog completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

from lorelog.cli.invocation import Command, Invocation

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command(cls=Command)
@click.argument("shell", type=click.Choice(list(_SHELLS), case_sensitive=False))
def completion(cli: Invocation, shell: str) -> None:
    """Print the script that makes Tab complete commands, options and paths.

    Save it where your shell looks, and open a new terminal:

    \b
    bash 4.4+  ~/.local/share/bash-completion/completions/lorelog
    zsh        _lorelog, in a folder of your $fpath
    fish       ~/.config/fish/completions/lorelog.fish

    Example: lorelog completion fish > ~/.config/fish/completions/lorelog.fish
    """
    root = click.get_current_context().find_root().command
    script = _SHELLS[shell](root, {}, "lorelog", "_LORELOG_COMPLETE").source()
    if shell == "zsh":  # Loaded from $fpath, click's script would spend the second Tab on this.
        script += "\ncompdef _lorelog_completion lorelog"
    if shell == "fish":  # A description may hold commas.
        script = script.replace('string split ","', 'string split --max 1 ","')
    cli.emit({"shell": shell, "script": script}, script)
