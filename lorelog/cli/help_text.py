"""Formats the help, and suggests commands for a mistyped name."""

import inspect
from collections.abc import Mapping, Sequence

import click

EXAMPLE = "Example: "
_USUAL_GUESSES = {"install": "init", "setup": "init", "version": "--version"}
_UNWRAPPED = "\b\n"


def tidied(command: click.Command) -> click.Command:
    """Make a command's help keep examples on one line, and list it by its whole first sentence."""
    if command.help and command.short_help is None:
        paragraphs = inspect.cleandoc(command.help).split("\n\n")
        command.short_help = " ".join(paragraphs[0].split()).split(". ")[0].rstrip(".") + "."
        command.help = "\n\n".join(
            _UNWRAPPED + text if text.startswith(EXAMPLE) else text for text in paragraphs
        )
    if isinstance(command, click.Group):
        for each in command.commands.values():
            tidied(each)
    return command


def write_sections(
    group: click.Group,
    context: click.Context,
    formatter: click.HelpFormatter,
    sections: Mapping[str, Sequence[str]],
) -> None:
    """List the group's commands under their headings."""
    width = max(map(len, group.list_commands(context)))
    for heading, names in sections.items():
        commands = {name.ljust(width): group.get_command(context, name) for name in names}
        rows = [(name, each.get_short_help_str()) for name, each in commands.items() if each]
        with formatter.section(heading):
            formatter.write_dl(rows)


def suggestion(group: click.Group, context: click.Context, word: str) -> str:
    """Return a sentence that suggests commands for an unknown word, or an empty string."""
    from difflib import get_close_matches

    word, names = word.lower(), group.list_commands(context)
    meant = [_USUAL_GUESSES[word]] if word in _USUAL_GUESSES else []
    meant = meant or [
        f"{name} {word}"
        for name in names
        if isinstance(below := group.get_command(context, name), click.Group)
        and word in below.commands
    ]
    meant = meant or get_close_matches(word, names, cutoff=0.7)
    listed = " or ".join(f"`{context.command_path} {name}`" for name in meant[:3])
    return f" Did you mean {listed}?" if meant else ""
