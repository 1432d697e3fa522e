"""What is kept of the agent's own words."""

import pytest

from lorelog.extract.rules.agent_statements import last_diagnosis
from tests.extract.rules.sessions import agent, found, person, steps

KEPT = {
    "Got it, prerelease means patch only, whatever changed. I'll fix it.": "prerelease means patch",
    "You're right. Migrations must never be edited once merged.": "Migrations must never",
    "了解，設定檔一律放在 config 目錄，不要放在根目錄。": "一律放在",
}
LEFT = [
    "You're right, let me check what the config should say.",
    "Got it. The header is now blue on every page of the site.",
    "Migrations must never be edited once they are merged.",
    "Correct, those failures are pre-existing and only happen locally.",
]
CAUSE = "the cache key ignored the locale, so every shop got the English prices"


@pytest.mark.parametrize(("reply", "words"), KEPT.items())
def test_an_acknowledgement_of_a_rule_is_a_claim_that_cites_both_turns(reply, words):
    (finding,) = found(person("no, that is wrong"), agent(reply))
    assert (finding.kind, finding.from_person, len(finding.sources)) == ("lesson", False, 2)
    assert words in finding.title


@pytest.mark.parametrize("reply", LEFT)
def test_a_plan_a_report_or_an_excuse_is_none(reply):
    assert found(person("no, that is wrong"), agent(reply)) == []


@pytest.mark.parametrize(
    "reply", [f"The root cause was that {CAUSE}.", f"## Root cause\n\n{CAUSE}.\n\nFixed."]
)
def test_only_the_last_diagnosis_counts(reply):
    wrong = "Root cause: the CDN serves an old bundle to some of the shops in Europe."
    session = steps(agent(wrong), person("still broken"), agent(reply), agent("Committed."))
    assert last_diagnosis(session).title == f"Root cause: {CAUSE}"


@pytest.mark.parametrize(
    "reply",
    [
        "The root cause is probably that the cache key ignores the locale of the shop.",
        "Root cause: these failures are pre-existing and unrelated to the change that we made.",
        "Let me find the root cause of the wrong prices before I change anything else.",
    ],
)
def test_a_guess_or_an_excuse_is_no_diagnosis(reply):
    assert last_diagnosis(steps(agent(reply))) is None
