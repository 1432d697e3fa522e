"""Models' verdicts on whether the memories given with a prompt were helpful."""

from msgspec import msgpack

from ledger.kinds import RecallJudged
from projections.event_table import EventTable
from projections.reader import RefreshableIndex

TABLE = EventTable("judged_recalls", [RecallJudged], "judge TEXT, body BLOB", body=msgpack.encode)


def verdicts(index: RefreshableIndex, judge: str) -> dict[tuple[str, str, str], dict[str, bool]]:
    """Return whether each memory helped, by the agent, session and record of the prompt."""
    found: dict[tuple[str, str, str], dict[str, bool]] = {}
    for (encoded,) in TABLE.select(index, "body", "judge = ?", (judge,)):
        judged = msgpack.decode(encoded, type=RecallJudged)
        helped = found.setdefault((judged.agent, judged.session, judged.record), {})
        helped |= dict.fromkeys(judged.helpful, True) | dict.fromkeys(judged.unhelpful, False)
    return found
