"""The memories about what an agent is searching the code for, within the budget of its turn."""

import re
import time
from collections.abc import Collection, Iterable, Sequence

import msgspec

from lorelog.config.settings import SearchContext
from lorelog.recall import note_ranking, prompt_digest
from lorelog.recall.code_searches import CodeSearch
from lorelog.recall.prompt_digest import Injection
from lorelog.recall.ranking_context import RankingContext
from lorelog.recall.search_terms import Term, Weight, terms_of
from lorelog.recall.served import Recipient
from lorelog.text import recall_headings
from lorelog.text.patterns import vocabulary
from lorelog.text.words import stem
from projections import match, memory_queries
from projections.index import Index
from projections.memory_queries import Memory, MemoryFilter

_MOST_TERMS = 6
_MOST_MATCHES = 12
"""An identifier in more memories than this is common in the project, and counts as a word."""
_MOST_SESSIONS = 1_000
_ENVELOPE_BYTES = 160
_WORD = re.compile(r"[^\W_]+")
_KEYWORDS = vocabulary("""
    async await const def dict enum except export extends fixme fn from func hack impl import int
    interface let null private pub public raise require self static str string struct throw todo
    var void xxx __init__ __main__ __name__ console.log
""")


class TurnBudget(msgspec.Struct):
    """What one recipient's searches have used up since the last prompt."""

    prompt: str = ""
    searches: set[CodeSearch] = set()
    spent_bytes: int = 0
    used: float = msgspec.field(default_factory=time.time)


class TurnBudgets:
    """Tracks each session's search budget, in memory only, since it holds the user's prompt."""

    def __init__(self) -> None:
        self._sessions: dict[tuple[str, str], dict[str, TurnBudget]] = {}

    def begin(self, recipient: Recipient, prompt: str) -> None:
        """Start a new turn's budget. A person's prompt resets the subagents' budgets too."""
        turns = self._of_session(recipient)
        if not recipient.subagent:
            turns.clear()
        turns[recipient.subagent] = TurnBudget(prompt)

    def has_begun(self, recipient: Recipient) -> bool:
        """Whether this context has had a prompt."""
        turn = self._of_session(recipient).get(recipient.subagent)
        return bool(turn and turn.prompt)

    def of(self, recipient: Recipient, retention: float) -> TurnBudget:
        """Return the current turn's budget, which is reset after `retention` idle seconds."""
        turns, now = self._of_session(recipient), time.time()
        if all(now - turn.used > retention for turn in turns.values()):
            turns.clear()
        turn = turns.setdefault(recipient.subagent, TurnBudget(turns.get("", TurnBudget()).prompt))
        turn.used = now
        return turn

    def _of_session(self, recipient: Recipient) -> dict[str, TurnBudget]:
        session = (recipient.agent, recipient.session)
        self._sessions[session] = turns = self._sessions.pop(session, {})
        if len(self._sessions) > _MOST_SESSIONS:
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
    """List the memories about a code search, and charge the turn. Empty or repeat ones are free."""
    room = min(limits.max_bytes, limits.max_turn_bytes - turn.spent_bytes) - _ENVELOPE_BYTES
    most = min(limits.max_items, prompt_digest.lines_in(room))
    is_spent = len(turn.searches | {search}) > limits.max_turn_attempts or not most
    if is_spent or not (wanted := _search_terms(search)):
        return Injection()
    turn.searches.add(search)
    # Summaries are left out. One names every file that its session touched, and explains none.
    only = msgspec.structs.replace(only, kinds=note_ranking.KINDS)
    found = _scored_memories(index, wanted, _task_words(turn.prompt, wanted), only)
    best = prompt_digest.best_of([memory for memory, _ in ranking.ranked(found)], most)
    chosen = [memory for memory in best if memory.id not in seen]
    given = prompt_digest.listing(recall_headings.EVIDENCE, chosen, room, ranking)
    # Quotes and backslashes grow when they are written as JSON.
    if (excess := _size_as_json(given.text) - room) > 0:
        room = max(room - excess, room // 2)
        given = prompt_digest.listing(recall_headings.EVIDENCE, chosen, room, ranking)
    if given.text:
        turn.spent_bytes += _size_as_json(given.text) + _ENVELOPE_BYTES
    return given


def _search_terms(search: CodeSearch) -> list[Term]:
    """Return a search's identifiers or, if it has none, its distinctive words."""
    terms = [term for term in terms_of(search.text) if term.text.lower() not in _KEYWORDS]
    best = max((term.weight for term in terms), default=Weight.EVERYDAY)
    wanted = [term for term in terms if term.weight == best > Weight.EVERYDAY]
    return wanted[:_MOST_TERMS]


def _task_words(prompt: str, wanted: Sequence[Term]) -> list[str]:
    """Return the prompt's distinctive terms, less those that the search only repeats."""
    repeated = _stems(term.text for term in wanted)
    distinctive = (term.text for term in terms_of(prompt) if term.weight != Weight.EVERYDAY)
    return [text for text in distinctive if not _stems([text]) <= repeated]


def _scored_memories(
    index: Index, wanted: Sequence[Term], task: Sequence[str], only: MemoryFilter
) -> list[tuple[Memory, float]]:
    """Score the memories with a rare identifier, or with a wanted term and words of the task."""
    scores: dict[Memory, float] = {}
    task_stems = [_stems([text]) for text in task]
    for term in wanted:
        phrase, memories = match.phrase(term.text), []
        if term.weight == Weight.IDENTIFIER:
            memories = memory_queries.some_matching(index, phrase, only, _MOST_MATCHES + 1)
        is_enough = term.weight == Weight.IDENTIFIER and len(memories) <= _MOST_MATCHES
        if not is_enough:
            both = match.all_of([phrase, match.any_of(map(match.phrase, task))])
            ranked = memory_queries.search(index, both, only, _MOST_MATCHES) if task else []
            memories = [memory for memory, _ in ranked]
        for memory in memories:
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
