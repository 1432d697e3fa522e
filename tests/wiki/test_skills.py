import re
import shlex

from lorelog.agents.setup.skill import SHIPPED
from lorelog.text.markdown import split_front_matter

SKILLS = {file.parent.name: file.read_text("utf-8") for file in SHIPPED.glob("*/SKILL.md")}


def test_the_descriptions_that_every_session_pays_for_fit_in_800_tokens():
    fields = {name: split_front_matter(text)[0] for name, text in SKILLS.items()}
    assert {"lorelog-remember", "lorelog-integrate", "lorelog-onboard"} <= fields.keys()
    assert all(name == found["name"] for name, found in fields.items())
    tokens = [len(found["description"].encode()) / 3 for found in fields.values()]
    assert max(tokens) <= 160
    assert sum(tokens) <= 800


def test_every_command_and_option_in_the_wikis_skills_exists(machine):
    text = "".join(SKILLS[f"lorelog-{name}"] for name in ("remember", "integrate", "onboard"))
    commands = set(re.findall(r"(?m)(?:`|^ +)lorelog ([^`\n]+)", text))
    assert len(commands) > 8
    for command in commands:
        assert machine.cli(*shlex.split(command), "--help")[0] == 0, command
