"""Whether a later session says that a todo was done. It would rather leave one open."""

import re

from ledger.kinds import Capture, Prompt, Reply, ToolUse
from lorelog.extract.findings import TASK
from lorelog.recall.words import FUNCTION_WORDS, stem
from lorelog.store import Store
from projections import match, memory_queries, projects, session_queries
from projections.memory_queries import Memory

_WORD = re.compile(r"[^\W_]{2,}")
_SENTENCE = re.compile(r"(?:[^.!?\n]|[.!?](?=\S))+[.!?]?")
_NO_PART_OF_THE_WORK = frozenset(
    (
        *("todo", "later", "eventually", "tomorrow", "someday", "next", "time", "still", "left"),
        *("add", "implement", "write", "fix", "finish", "need", "needs", "remains", "remaining"),
        *("remember", "follow", "up", "ll", "let"),
    )
)
_DONE = re.compile(
    r"\b(?:added|implemented|fixed|finished|completed|removed|deleted|migrated|upgraded|updated|"
    r"renamed|replaced|moved|merged|shipped|wrote|written|resolved|"
    r"(?:is|are) (?:now )?(?:done|in place))\b"
)
_DOUBT = re.compile(
    r"\?|n't\b|'ll\b|\b(?:not|no|never|yet|still|will|would|should|could|can|must|needs?|to be|if|"
    r"once|when|until|unless|before|todo|later|but|except|only|partly|partially|some|stub|"
    r"placeholder|plan|issue|ticket|note|reverted|wip|please|whether|make sure|i want)\b"
    r"|^\W*(?:ensure|verify|confirm|check|get)\b"  # An order can name the work as done.
)
_COMMIT = re.compile(r"\bgit commit\b[^\n]*?-\w*m ?[\"']([^\"'\n]+)")
_MOST_PLACES = 20


def is_finished(store: Store, todo: Memory) -> bool:
    """Some later sentence has every word of the work, says that it was done, and does not hedge."""
    said = _WORD.findall(todo.title.partition(TASK)[0].lower())
    words = [
        word for word in said if word not in FUNCTION_WORDS and word not in _NO_PART_OF_THE_WORK
    ]
    project = projects.get(store.index, todo.project)
    was_reopened = memory_queries.mark_revision(store.index, todo.id, "done")
    if len(set(words)) < 2 or project is None or was_reopened:
        return False
    only = session_queries.Filter(projects=project.members, since=todo.at + 1)
    expression = " AND ".join(map(match.phrase, words[:12]))
    places = session_queries.text_search(store.index, only).best(expression, _MOST_PLACES)
    stems = set(map(stem, words))
    return any(
        stems <= set(map(stem, _WORD.findall(claim))) and not _DOUBT.search(claim)
        for event in store.ledger.at(list(places))
        if isinstance(event.body, Capture)
        for claim in _claims_of_work_done(event.body)
    )


def _claims_of_work_done(capture: Capture) -> list[str]:
    if isinstance(capture, ToolUse):
        return _COMMIT.findall(capture.command.lower()) if capture.failed is False else []
    if not isinstance(capture, Prompt | Reply):
        return []
    sentences = _SENTENCE.findall(capture.text[:20_000].lower().replace("\u2019", "'"))
    return [sentence for sentence in sentences if _DONE.search(sentence)]
