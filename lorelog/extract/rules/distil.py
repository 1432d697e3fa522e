"""The distiller's two entry points.

Every finding depends only on its last source and on at most 200 steps before it. That is why a
session gives the same findings however it is cut into windows.
"""

from collections.abc import Sequence

from ledger.kinds import Prompt, Reply
from lorelog.extract.findings import Finding, Step
from lorelog.extract.rules.fixes import fixes
from lorelog.extract.rules.statements import in_prompt, in_reply
from lorelog.extract.rules.summary import summary


def distil(steps: Sequence[Step], fresh_from: int) -> list[Finding]:
    """The findings whose last source is in `steps[fresh_from:]`, in order.

    The steps before that are context, and should be the 200 that came before, if there were any.
    """
    found = list(fixes(steps, fresh_from))
    for index in range(fresh_from, len(steps)):
        capture = steps[index].capture
        if capture.subagent:
            continue
        if isinstance(capture, Prompt):
            found += [(index, finding) for finding in in_prompt(steps, index)]
        elif isinstance(capture, Reply):
            found += [(index, finding) for finding in in_reply(steps, index)]
    found.sort(key=lambda placed: placed[0])
    return [finding for _, finding in found if any(map(str.isalnum, finding.title))]


def summarise(steps: Sequence[Step], findings: Sequence[Finding] | None = None) -> Finding | None:
    """The summary of a session, which repeats no claim that `distil` finds in it.

    None if the session changed no file, did little else with tools and had fewer than three
    prompts of substance. A caller that has just distilled these steps passes the `findings`.
    """
    return summary(steps, distil(steps, 0) if findings is None else findings)
