"""The distiller's two entry points."""

from collections.abc import Sequence

from ledger.kinds import Prompt
from lorelog.extract.findings import Finding, Step
from lorelog.extract.rules import requests
from lorelog.extract.rules.claims import Claim, finding_of
from lorelog.extract.rules.prose import Prose


def distil(steps: Sequence[Step], fresh_from: int) -> list[Finding]:
    """The findings that the steps from `fresh_from` on complete."""
    found: list[Finding] = []
    for index in range(fresh_from, len(steps)):
        capture = steps[index].capture
        if isinstance(capture, Prompt) and not capture.subagent:
            for sentence in Prose(capture.text, typed=True).cued(requests.CUES):
                found += requests.requested(sentence, steps, index) or []
    return found


def summarise(steps: Sequence[Step]) -> Finding | None:
    """What was asked, in a session that changed files."""
    asked = next((step for step in steps if isinstance(step.capture, Prompt)), None)
    if asked is None or not any(getattr(step.capture, "changed", ()) for step in steps):
        return None
    return finding_of(Claim("summary", asked.capture.text[:600]), [asked, steps[-1]])
