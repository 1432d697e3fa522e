"""The memories about what an agent is searching the code for, within the budget of its turn."""

import re
import time
from collections.abc import Collection, Iterable, Sequence

import msgspec

from ledger.kinds import MEMORY_KINDS
from lorelog.config.settings import SearchContext
from lorelog.recall import prompt_digest
from lorelog.recall.code_searches import CodeSearch
from lorelog.recall.prompt_digest import Injection
from lorelog.recall.ranking_context import RankingContext
from lorelog.recall.search_terms import Term, Weight, terms_of
from lorelog.recall.served import Recipient
from lorelog.text import recall_headings
from lorelog.text.words import stem
from projections import match, memory_queries
from projections.index import Index
from projections.memory_queries import Memory, MemoryFilter

# A summary names every file that its session touched, and says nothing about any.
_KINDS = tuple(kind for kind in MEMORY_KINDS if kind != "summary")
_MOST_TERMS = 6
_MOST_HOLDERS = 12
"""An identifier that more memories hold is the project's small talk, and counts as a word."""
_MOST_TURNS = 1_000
_ENVELOPE_BYTES = 160
_WORD = re.compile(r"[^\W_]+")
_KEYWORDS = frozenset(
    """
    async await const def dict enum except export extends fixme fn from func hack impl import int
    interface let null private pub public raise require self static str string struct throw todo
    var void xxx __init__ __main__ __name__ console.log
    """.split()  # noqa: SIM905
)


class TurnBudget(msgspec.Struct):
    """What one recipient's searches have used up since the last prompt."""

    prompt: str = ""
    searches: set[CodeSearch] = set()
    spent_bytes: int = 0
    used: float = msgspec.field(default_factory=time.time)


class TurnBudgets:
    """Kept in memory alone, since a prompt is the user's text."""

    def __init__(self) -> None:
        self._sessions: dict[tuple[str, str], dict[str, TurnBudget]] = {}

    def begin(self, recipient: Recipient, prompt: str) -> None:
        """A person's prompt starts a turn for the subagents too."""
        turns = self._of_session(recipient)
        if not recipient.subagent:
            turns.clear()
        turns[recipient.subagent] = TurnBudget(prompt)

    def has_begun(self, recipient: Recipient) -> bool:
        """Whether this context has had a prompt."""
        turn = self._of_session(recipient).get(recipient.subagent)
        return bool(turn and turn.prompt)

    def of(self, recipient: Recipient, retention: float) -> TurnBudget:
        """A session that was idle for `retention` seconds has forgotten its turns."""
        turns, now = self._of_session(recipient), time.time()
        if all(now - turn.used > retention for turn in turns.values()):
            turns.clear()
        turn = turns.setdefault(recipient.subagent, TurnBudget(turns.get("", TurnBudget()).prompt))
        turn.used = now
        return turn

    def _of_session(self, recipient: Recipient) -> dict[str, TurnBudget]:
        session = (recipient.agent, recipient.session)
        self._sessions[session] = turns = self._sessions.pop(session, {})
        if len(self._sessions) > _MOST_TURNS:
            del self._sessions[next(iter(self._sessions))]
        return turns


def digest(
    index: Index,
    search: CodeSearch,
    turn: TurnBudget,
    limits: SearchContext,
    only: MemoryFilter,
    ranking: RankingContext,
    seen: Collection[str],
) -> Injection:
    """Charges the turn. A search that names nothing, or that it has made before, is free."""
    room = min(limits.max_bytes, limits.max_turn_bytes - turn.spent_bytes) - _ENVELOPE_BYTES
    most = min(limits.max_items, prompt_digest.lines_in(room))
    is_spent = len(turn.searches | {search}) > limits.max_turn_attempts or not most
    if is_spent or not (wanted := _wanted(search)):
        return Injection()
    turn.searches.add(search)
    only = msgspec.structs.replace(only, kinds=_KINDS)
    found = _about(index, wanted, _task_words(turn.prompt, wanted), only)
    best = prompt_digest.best_of([memory for memory, _ in ranking.ranked(found)], most)
    chosen = [memory for memory in best if memory.id not in seen]
    given = prompt_digest.listing(recall_headings.EVIDENCE, chosen, room, ranking)
    # Quotes and backslashes grow when they are written as JSON.
    if (excess := _size_as_json(given.text) - room) > 0:
        given = prompt_digest.listing(
            recall_headings.EVIDENCE, chosen, max(room - excess, room // 2), ranking
        )
    if given.text:
        turn.spent_bytes += _size_as_json(given.text) + _ENVELOPE_BYTES
    return given


def _wanted(search: CodeSearch) -> list[Term]:
    """Its identifiers or, without any, its telling words."""
    terms = [term for term in terms_of(search.text) if term.text.lower() not in _KEYWORDS]
    best = max((term.weight for term in terms), default=Weight.EVERYDAY)
    wanted = [term for term in terms if term.weight == best > Weight.EVERYDAY]
    return wanted[:_MOST_TERMS]


def _task_words(prompt: str, wanted: Sequence[Term]) -> list[str]:
    """The prompt's telling terms, less those that the search only repeats."""
    repeated = _stems(term.text for term in wanted)
    telling = (term.text for term in terms_of(prompt) if term.weight != Weight.EVERYDAY)
    return [text for text in telling if not _stems([text]) <= repeated]


def _about(
    index: Index, wanted: Sequence[Term], task: Sequence[str], only: MemoryFilter
) -> list[tuple[Memory, float]]:
    """A rare identifier is enough. Anything else must come with something of the task."""
    scores: dict[Memory, float] = {}
    task_stems = [_stems([text]) for text in task]
    for term in wanted:
        phrase, postings = match.phrase(term.text), []
        if term.weight == Weight.IDENTIFIER:
            postings = memory_queries.some_matching(index, phrase, only, _MOST_HOLDERS + 1)
        is_enough = term.weight == Weight.IDENTIFIER and len(postings) <= _MOST_HOLDERS
        if not is_enough:
            both = match.all_of([phrase, match.any_of(map(match.phrase, task))])
            ranked = memory_queries.search(index, both, only, _MOST_HOLDERS) if task else []
            postings = [memory for memory, _ in ranked]
        for memory in postings:
            held = _stems([memory.title, memory.body[:2_000]])
            of_task = sum(stems <= held for stems in task_stems)
            in_title = _stems([term.text]) <= _stems([memory.title])
            if is_enough or of_task + in_title >= 2:
                score = 1 + is_enough + 0.5 * in_title + 0.25 * min(of_task, 4)
                scores[memory] = scores.get(memory, 0) + score
    return sorted(scores.items(), key=lambda pair: -pair[0].at)


def _stems(texts: Iterable[str]) -> set[str]:
    return {stem(word) for text in texts for word in _WORD.findall(text.lower())}


def _size_as_json(text: str) -> int:
    return len(msgspec.json.encode(text)) - 2
