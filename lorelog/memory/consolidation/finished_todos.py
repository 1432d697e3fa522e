"""Judges whether a later session says that a todo was done. It would rather leave one open.

A sentence is evidence only if it reports the todo's own action on the todo's own object and says
nothing else, since any further word may make it other work, a part of the work or a wish.
"""

import re

from ledger.kinds import Prompt, Reply, ToolUse
from lorelog.store import Store
from lorelog.text.similarity import TASK, Text, keywords, wording
from lorelog.text.words import FUNCTION_WORDS
from projections import match, memory_queries, projects, session_queries
from projections.memory_queries import Memory

_AROUND_THE_WORK = re.compile(
    r"^(?:(?:todo|later|next|eventually|we|i|still|should|must|(?:need|remember)s? to)\b\W*)+"
    r"|\W+(?:later|eventually|tomorrow|someday|next time)\W*$"
)
_SYNONYMS = (
    "add added implement implemented write wrote written",
    "fix fixed resolve resolved",
    "remove removed delete deleted",
)
_ACTIONS = {verb: verbs.split()[0] for verbs in _SYNONYMS for verb in verbs.split()}
_PAST = r"(?P<verb>\w+ed|wrote|written)"
_REPORTS = (
    re.compile(rf"(?:[-*] |(?:i|we)(?:'ve| have)? (?:also |now |just )?)?{_PAST} (?P<object>.+)"),
    re.compile(rf"(?P<object>\w.*) (?:(?:is|are) now|ha(?:s|ve) (?:now )?been) {_PAST}"),
    re.compile(r"(?P<object>\w.*) (?:is|are) (?:now )?(?P<verb>in place)"),
)
_COMMIT = re.compile(r"(?:^|&& |; )git commit (?:-a )?-a?m ?[\"']([^\"'\n]+)", re.MULTILINE)
_SUBJECT = re.compile(r"(?:(?:feat|fix|chore|refactor)(?:\(.*?\))?: )?(?P<verb>\w+) (?P<object>.+)")
_SENTENCE = re.compile(r"(?:[^.!?\n]|[.!?](?=\S))+\??")
_QUOTED = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_TAKEN_BACK = re.compile(
    r"\b(?:revert\w*|undid|undone|rolled (?:\w+ )?back|backed|but|however|still|yet|not|fail\w*)\b"
    r"|n't\b"
)
_PLACES = frozenset(("to", "for", "in", "on"))
_MOST_PLACES = 50


def is_finished(store: Store, todo: Memory) -> bool:
    """Whether the last message that names the todo's object reports the work as done."""
    order = _AROUND_THE_WORK.sub("", todo.title.partition(TASK)[0].lower())
    verb, _, thing = order.partition(" ")
    project = projects.get(store.index, todo.project)
    was_reopened = memory_queries.mark_revision(store.index, todo.id, "done")
    if len(keywords(thing)) < 2 or project is None or was_reopened:
        return False
    only = session_queries.SessionFilter(projects=project.members, since=todo.at + 1)
    words = [word for word in re.findall(r"[^\W_]+", thing) if word not in FUNCTION_WORDS]
    expression = " AND ".join(map(match.phrase, words[:12]))
    places = session_queries.text_search(store.index, only).best(expression, _MOST_PLACES)
    if len(places) == _MOST_PLACES:
        return False  # The last word on it may not be among them.
    work = _work(verb, thing)
    for event in sorted(store.ledger.at(list(places)), key=lambda event: -event.header.at):
        if isinstance(body := event.body, Prompt | Reply):
            return work in _reported(body.text)
        command = body.command if isinstance(body, ToolUse) and body.failed is False else ""
        if subjects := _COMMIT.findall(command):
            found = (_SUBJECT.fullmatch(subject.lower()) for subject in subjects)
            return work in [_work(each["verb"], each["object"]) for each in found if each]
    return False


def _reported(message: str) -> list[tuple[str, ...]]:
    """The tasks that a message reports as done, and does not go on to doubt."""
    text = _QUOTED.sub("", message[:20_000].lower().replace("\u2019", "'"))
    works: list[tuple[str, ...]] = []
    for sentence in _SENTENCE.findall(text):
        if _TAKEN_BACK.search(sentence):
            works.clear()
        found = (report.fullmatch(sentence.strip()) for report in _REPORTS)
        works += [_work(each["verb"], each["object"]) for each in found if each]
    return works


def _work(verb: str, thing: str) -> tuple[str, ...]:
    """Normalise an action and its object, so that a todo and the report of it compare equal."""
    action = "add" if verb == "in place" else _ACTIONS.get(verb, verb)
    words = wording(Text(f"{action} {thing}"))
    return tuple("to" if action == "add" and word in _PLACES else word for word in words)
