import asyncio
import json

from textual.widgets import OptionList, Static

from lorelog.cli.picker import PickedAction, Picker
from lorelog.config.settings import Settings
from lorelog.sessions.queries import Scope, SessionCriteria
from tests.support.terminal import converse
from tests.support.transcripts import Codex


def test_the_list_and_the_preview_follow_what_is_typed(machine, recorded):
    other = Codex(machine)
    for number in range(60):
        other.prompt(f"Step {number}")
    machine.read(other.prompt("Why is [bold]the[/bold] \x9b2J kangaroo [/] late?"))
    other.path.unlink()
    picker = Picker(machine.paths, Settings(), Scope(None), SessionCriteria())

    async def shown(pilot, count, text):
        async with asyncio.timeout(20):
            while picker.query_one(OptionList).option_count != count or text not in screen():
                await pilot.pause(0.02)

    def screen():
        texts = picker.query(Static)
        return "\n".join(line.text for one in texts for line in one.render_lines(one.size.region))

    async def drive():
        async with picker.run_test(size=(130, 40)) as pilot:
            await shown(pilot, 2, "[user] Step 1")
            await pilot.press("down")
            await shown(pilot, 2, "docker compose up")
            await pilot.press(*"kang")
            await shown(pilot, 1, "[user] Why is [bold]the[/bold] \ufffd2J kangaroo [/] late?")
            await pilot.press("enter")
            await shown(pilot, 1, "no longer has the transcript")
            await pilot.press("z")
            await shown(pilot, 0, "0 sessions")
            await pilot.press("enter", "ctrl+u", *"redis", "enter")

    asyncio.run(drive())
    assert picker.return_value == PickedAction(recorded.session, "open")


def test_on_a_terminal_the_choice_is_printed_and_without_one_it_says_so(machine, recorded):
    arguments = ["session", "browse", "--json"]
    status, screen = converse(machine, arguments, [("1 session", "checkout\r")])
    choice = json.loads(screen[screen.rindex("{") :])
    assert (status, choice) == (0, {"id": recorded.session, "action": "open"})
    assert machine.error("session", "browse")["code"] == "no_terminal"
