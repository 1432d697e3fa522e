"""How help is laid out: examples that can be copied, and summaries that are not cut short."""

import inspect
from collections.abc import Mapping

import click

EXAMPLE = "Example: "
_UNWRAPPED = "\b\n"


def tidied(command: click.Command) -> click.Command:
    """Keep each example on one line, and list a command by its whole first sentence."""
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
    headings: Mapping[str, str],
) -> None:
    """List the group's commands. Each one that has a heading starts a section."""
    names = group.list_commands(context)
    width = max(map(len, names))
    sections: dict[str, list[tuple[str, str]]] = {}
    heading = "Commands"
    for name in names:
        heading = headings.get(name, heading)
        if (command := group.get_command(context, name)) and not command.hidden:
            row = (name.ljust(width), command.get_short_help_str())
            sections.setdefault(heading, []).append(row)
    for heading, rows in sections.items():
        with formatter.section(heading):
            formatter.write_dl(rows)
