import os
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

from lorelog.cli import main


def commands(command=main.lorelog, context=None, name="lorelog"):
    context = click.Context(command, context, name, terminal_width=60)
    yield context
    if isinstance(command, click.Group):
        for below in command.list_commands(context):
            yield from commands(command.get_command(context, below), context, below)


def parsed(words):
    """The command that these words would run. It raises what the command line would."""
    command, context, name = main.lorelog, None, words[0]
    words = words[1:]
    while isinstance(command, click.Group):
        context = click.Context(command, context, name)
        if not words or words[0].startswith("-"):
            assert command.invoke_without_command
            context = context.parent
            break
        name, command, words = command.resolve_command(context, words)
    return command.make_context(name, words, context).command_path


def test_every_help_has_an_example_of_its_own_command_that_can_be_copied():
    seen = list(commands())
    assert len(seen) > 100
    for context in seen:
        lines = [line.strip() for line in context.get_help().splitlines()]
        examples = [line.removeprefix("Example: ") for line in lines if line.startswith("Example:")]
        assert examples, f"`{context.command_path} --help` has no example"
        for example in examples:
            assert f"{example}\n" in f"{context.command.help}\n", "it was wrapped"
            words = shlex.split(example.split(" < ")[0].split(" > ")[0])
            assert f"{parsed(words)} ".startswith(f"{context.command_path} ")


@pytest.mark.parametrize("wrong", ["recall serch x", "recall search --limt 3 x", "recall save"])
def test_an_example_that_would_not_run_is_noticed(wrong):
    with pytest.raises(click.UsageError):
        parsed(["lorelog", *wrong.split()])


def test_no_summary_is_cut_short_and_no_command_is_left_out():
    for context in commands():
        context.meta["all_commands"] = True
        if isinstance(group := context.command, click.Group):
            lines = context.get_help().splitlines()[1:]
            assert not [line for line in lines if line.endswith("...") and "]..." not in line]
            for name in group.list_commands(context):
                listed = any(line.startswith(f"  {name} ") for line in lines)
                assert listed or group.get_command(context, name).hidden


def test_bash_completes_commands_options_and_choices(scratch_home):
    if subprocess.run(["bash", "-c", "type compopt"], capture_output=True).returncode:
        pytest.skip("bash is older than 4.4")
    typed = {
        "lorelog kno": "knowledge",
        "lorelog claude unin": "uninstall",
        "lorelog relay accounts su": "suspend",
        "lorelog recall search --all-p": "--all-projects",
        "lorelog recall save --kind de": "decision",
    }
    script = """eval "$(lorelog completion bash)"
    [[ $(complete -p lorelog) =~ -F\\ ([a-z_]+) ]] && function=${BASH_REMATCH[1]}
    for line; do
        COMP_WORDS=($line) COMPREPLY=()
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        $function lorelog
        echo "${COMPREPLY[*]}"
    done"""
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    run = subprocess.run(
        ["bash", "-c", script, "bash", *typed],
        env=os.environ | path,
        capture_output=True,
        text=True,
    )
    assert (run.stdout.splitlines(), run.stderr) == (list(typed.values()), "")
    assert not list(scratch_home.iterdir())


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("recal", "recall"), ("pin", "recall pin"), ("install", "init"), ("Doctor", "doctor")],
)
def test_an_unknown_command_is_answered_with_the_likely_one(machine, typed, meant):
    status, _, said = machine.cli(typed)
    assert status == 2 and f"Did you mean `lorelog {meant}`" in said


def test_the_first_help_fits_a_screen_and_leads_to_the_rest(machine):
    first = machine.cli("--help")[1].splitlines()
    assert len(first) <= 24 and max(map(len, first)) <= 80
    assert main.USUAL.keys() < main.COMMANDS.keys() and "  sync " in machine.cli("help", "all")[1]


@pytest.mark.parametrize("words", [(), ("recall", "save")])
def test_help_works_as_a_word(machine, words):
    assert machine.cli("help", *words) == machine.cli(*words, "--help")
