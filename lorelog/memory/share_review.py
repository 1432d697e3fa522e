"""Detects signs that a memory should not be shared with a team automatically."""

import re

from ledger.kinds import MemorySaved, Prompt
from lorelog.recall.memory_search import as_saved, similar_memories
from lorelog.store import Store
from lorelog.text.similarity import Claim, Relation, relation
from projections import retention_queries, session_queries
from projections.memory_queries import EVERY_STATE, MemoryFilter

# "Private" and "share" alone are everyday words about code.
_REQUEST = re.compile(
    r"""\b(?: privately | confidential(?:ly)? | in[ ]confidence | off[ ]the[ ]record
      | between[ ](?:us|you[ ]and[ ]me) | (?:just|only)[ ]for[ ]me | for[ ]me[ ]only
      | (?:keep|stays?|is|it['\u2019]s) [ ] (?:(?:it|this|that)[ ])? (?:private|secret|personal)
      | (?:private|personal)[ ](?:note|memory) | to[ ]yourself | not[ ]for[ ](?:the|my)[ ]team
      | (?:do[ ]not|don['\u2019]?t|never) [ ] (?:share|tell|publish)
    )\b""",
    re.VERBOSE | re.IGNORECASE,
)


def may_be_private(store: Store, memory: MemorySaved) -> bool:
    return _was_confided(store, memory) or echoes_private(store, memory)


def asks_for_privacy(prompt: str) -> bool:
    return bool(_REQUEST.search(prompt))


def _was_confided(store: Store, memory: MemorySaved) -> bool:
    """Whether the person asked for privacy in the session that the memory came from."""
    if retention_queries.was_confided(store.index, memory.agent, memory.session):
        return True
    positions = session_queries.prompts_of(store.index, memory.agent, memory.session)
    bodies = (event.body for event in store.ledger.at(positions))
    return any(isinstance(body, Prompt) and asks_for_privacy(body.text) for body in bodies)


def echoes_private(store: Store, memory: Claim) -> bool:
    """Whether the text resembles a private memory, which an agent may have reworded."""
    only = MemoryFilter(states=EVERY_STATE, trusted=())
    similar = similar_memories(store.index, memory, only)
    related = (other for other in similar if relation(memory, other) >= Relation.RELATED)
    return any(as_saved(store, other).private for other in related)
