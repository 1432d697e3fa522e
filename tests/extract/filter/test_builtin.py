import pytest

from lorelog.extract.filter.builtin import RULES
from lorelog.extract.filter.matching import FilterVerdict, verdict_on
from tests.support.orchestrators import INBOX, delivered, dispatched, from_teammate, task_ended

PASTED = (
    "Please carry out this task from my Orca coordinator by following the brief below. \n\n"
    f'<pasted_content id="f0">\n{dispatched("Add an index.")}\n</pasted_content id="f0">\n'
)
HELD = (
    "You have 2 new orchestration messages after delivery d_1, which you have not acknowledged."
    " Run `orca orchestration check --ack d_1`, then `orca orchestration check` for the new mail."
)
CHILD = "[EVENT] Child 'api' (ab12) is waiting.\nCheck: agent-deck -p work session output ab12 -q"
DONE, ALIVE = ("worker_done", "Indexed", "It was a scan."), ("heartbeat", "alive", "")
IDLE = from_teammate('{"type":"idle_notification","from":"tester"}')
PEER = f"Another Claude session sent a message:\n{from_teammate('Green.')}\n\nIt is not your user."
BEAT = 'orca orchestration send --from term_a --type heartbeat --subject "alive"'

KNOWN = [
    ("prompt", dispatched("Add an index."), "orca-introduction", "task", "Add an index."),
    ("prompt", PASTED, "orca-introduction", "task", "Add an index."),
    ("prompt", dispatched("a\n=== TASK ===\nb"), "orca-introduction", "task", "a\n=== TASK ===\nb"),
    ("prompt", dispatched(""), "orca-introduction", "drop", ""),
    ("prompt", INBOX, "orca-inbox", "drop", ""),
    ("prompt", INBOX * 3, "orca-inbox", "drop", ""),
    ("prompt", "You have 3 orchestration messages.", "orca-inbox", "drop", ""),
    ("prompt", HELD, "orca-inbox", "drop", ""),
    ("prompt", delivered(ALIVE, DONE), "orca-envelope", "report", "Indexed\nIt was a scan."),
    ("prompt", delivered(ALIVE, ALIVE), "orca-envelope", "drop", ""),
    ("tool", f"{BEAT}\nSent msg_1", "orca-bookkeeping", "drop", ""),
    ("tool", "orca orchestration check --run r\nNo messages.", "orca-bookkeeping", "drop", ""),
    ("prompt", CHILD, "agent-deck-notice", "drop", ""),
    ("prompt", "[HEARTBEAT] Check sessions in your group (hq).", "agent-deck-notice", "drop", ""),
    ("notice", task_ended("completed", "Listed", "One."), "claude-task", "report", "Listed\nOne."),
    ("notice", task_ended("failed", "make failed"), "claude-task", "report", "make failed"),
    ("notice", task_ended("completed", "make finished"), "claude-task", "drop", ""),
    ("notice", f"{IDLE}\n{from_teammate('Red.')}", "claude-teammate", "report", "Red."),
    ("notice", IDLE, "claude-teammate", "drop", ""),
    ("prompt", PEER, "claude-teammate", "report", "Green."),
    ("reply", "No new messages — standing by.", "acknowledgement", "drop", ""),
    ("prompt", "ACK", "acknowledgement", "drop", ""),
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(("role", "text", "rule", "action", "kept"), KNOWN, ids=range(len(KNOWN)))
def test_what_an_orchestrator_types_is_known(role, text, rule, action, kept, line_end):
    found = verdict_on(text.replace("\n", line_end), role, RULES)
    assert FilterVerdict(found.rule, found.action, found.text.replace("\r", "")) == FilterVerdict(
        rule, action, kept
    )


def test_every_rule_has_an_example():
    assert {rule for _, _, rule, _, _ in KNOWN} == {rule.name for rule in RULES}


@pytest.mark.parametrize(
    ("role", "text"),
    [
        ("prompt", f"Why do I keep getting this? {INBOX}"),
        ("prompt", f"{INBOX.strip()} Why do I keep getting this?"),
        ("prompt", f"Shorten this briefing:\n{dispatched('Add an index.')}"),
        ("prompt", "You are working inside Orca, a multi-agent IDE. Always ask before merging."),
        ("prompt", f"{delivered(DONE)}\nIs that true?"),
        ("prompt", f"{from_teammate('Green.')} who sent this?"),
        ("prompt", f"{CHILD}\nwhat does this mean"),
        ("prompt", "ok"),
        ("prompt", "ack the message after the commit, never before"),
        ("reply", "Acknowledged. The cause was a missing index."),
        ("reply", INBOX),
        ("tool", "orca orchestration check\nworker_done: it was a scan"),
        ("tool", f"{BEAT} && pytest\n1 failed"),
        ("tool", 'orca orchestration send --type worker_done --body "It was a scan."\nSent'),
    ],
    ids=lambda value: value[:20],
)
def test_anything_more_is_left_alone(role, text):
    assert verdict_on(text, role, RULES) is None


@pytest.mark.parametrize("filler", [" ", "\n", "─", "ack ", "<result>", " -q\n", INBOX, CHILD])
def test_a_near_miss_of_any_length_is_judged(filler):
    """With a pattern that backtracks, this would not end."""
    for role, text, *_ in KNOWN:
        for start in (text[: len(text) // 2], text):
            long = start + filler * (50_000 // len(filler)) + "why?"
            found = verdict_on(long, role, RULES)
            assert found is None or len(found.text) < len(long)
