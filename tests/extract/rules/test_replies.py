import pytest

from tests.extract.rules.sessions import after_work, agent, edit, found, person, read

REPORTS = [
    ("The root cause was that the cache key ignored the locale.", "lesson", "ignored the locale"),
    ("**Root cause:** `parse()` treats naive datetimes as local.", "lesson", "naive datetimes"),
    (
        "## Root cause\n\nThe pool is shared across forks.\n\n## Fix\nDone.",
        "lesson",
        "across forks",
    ),
    ("The upload failed because nginx caps bodies at 1 MB.", "lesson", "nginx caps bodies"),
    ("The flakiness was caused by two tests sharing one port.", "lesson", "sharing one port"),
    ("Found it: the problem was that Stripe retries webhooks.", "lesson", "Stripe retries"),
    ("I chose polling over websockets because the proxy drops upgrades.", "decision", "polling"),
    ("I went with `attrs`, since pydantic doubles the import time.", "decision", "attrs"),
    ("- Used a heap instead of sorting to avoid O(n log n) per tick", "decision", "heap"),
    ("I tried a partial index, but the planner ignored it, so I reverted.", "attempt", "partial"),
    ("I abandoned the worker pool because pickling cost more than it saved.", "attempt", "pool"),
    ("Pinning the driver had no effect. I have reverted it.", "attempt", "Pinning the driver"),
    ("I tried a bigger buffer, but nothing moved, so I took it out.", "attempt", "bigger buffer"),
    ("Done.\n\n**Still to do:**\n- backfill old orders", "todo", "backfill old orders"),
    ("Cart works. The refund path still needs to be migrated.", "todo", "refund path"),
    ("I haven't updated the OpenAPI spec yet.", "todo", "OpenAPI spec"),
    ("Remaining: wire the coupon field to the API.", "todo", "coupon field"),
]
NOTHING = [
    "I'll use grep because it is faster.",
    "I decided to look at the router first because it is short.",
    "The problem might be that the cache is stale.",
    "The issue is that the mock returns None. Let me fix that.",
    "The test failed because I forgot an import.",
    "The issue is now fixed and all tests pass.",
    "If we chose Redis it would be faster because it is in memory.",
    "Would you like me to add tests for the remaining cases?",
    "I still need to update the tests. Let me do that now.",
    "Remaining: none.",
    "I tried to run the tests but the sandbox has no network.",
    "All 42 tests pass and the remaining warnings are unrelated.",
    "```\n# Root cause: the lock is taken twice by one thread\n```",
    "The flag has no effect on Windows.",
    "That didn't help, so I reverted it.",
    "I updated the handler and added two tests.",
]


@pytest.mark.parametrize(("reply", "kind", "words"), REPORTS)
def test_what_the_agent_reports_after_work_is_kept(reply, kind, words):
    (finding,) = after_work(reply)
    assert (finding.kind, finding.inferred, finding.from_person) == (kind, True, False)
    assert words in finding.title
    assert finding.body.endswith("Task: sort out the checkout flow")


@pytest.mark.parametrize("reply", NOTHING)
def test_plans_guesses_and_offers_leave_nothing(reply):
    assert after_work(reply) == []


def test_a_cause_counts_only_after_work_and_not_from_a_subagent():
    cause = "The root cause was that the cache key ignored the locale."
    assert found(person("why is it wrong"), agent(cause)) == []
    assert found(person("why is it wrong"), read(), agent(cause, subagent="a")) == []


FAULT = "the thumbnails are broken since Monday"
CAUSE = "Two workers shared one temp file, so either could overwrite the other's output."
CHANGE = "Each now gets its own."


@pytest.mark.parametrize(
    ("reply", "title"),
    [
        (f"Fixed. {CAUSE} {CHANGE}", "Two workers shared one temp file"),
        ("It's because libvips drops the EXIF rotation. I added a flag.", "Root cause: libvips"),
        ("The blur comes from resizing twice. Removed the second pass.", "The blur comes from"),
    ],
)
def test_a_cause_is_known_by_its_place_between_a_fault_and_its_change(reply, title):
    (finding,) = found(person(FAULT), edit("thumbs.py"), agent(reply))
    assert (finding.kind, finding.title[: len(title)]) == ("lesson", title)


@pytest.mark.parametrize(
    ("prompt", "work", "reply"),
    [
        ("make the thumbnails square", edit("thumbs.py"), f"{CAUSE} {CHANGE}"),
        ("add an error page for thumbnails", edit("thumbs.py"), f"{CAUSE} {CHANGE}"),
        (FAULT, read(), f"{CAUSE} {CHANGE}"),
        (FAULT, edit("thumbs.py"), f"{CHANGE} Names are random, so two never collide."),
        (FAULT, edit("thumbs.py"), f"{CAUSE} {CHANGE} Let me run the tests."),
        (FAULT, edit("thumbs.py"), f"The disk is probably full, so writes stop. {CHANGE}"),
        (FAULT, edit("thumbs.py"), f"It could be the disk, so writes stop. {CHANGE}"),
        (FAULT, edit("thumbs.py"), f"The tests pass, so the resizer is sound. {CHANGE}"),
        (FAULT, edit("thumbs.py"), f"My edit had a typo, so the import broke. {CHANGE}"),
    ],
)
def test_the_same_words_in_another_place_are_no_cause(prompt, work, reply):
    assert found(person(prompt), work, agent(reply)) == []
