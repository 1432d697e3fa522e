"""Matches a session's memories to its labels. `docs/memories.md` gives the method."""

from typing import NamedTuple


class Outcome(NamedTuple):
    verdict: str
    """For a memory `right`, `allowed` or one of `WRONG`. For a label `found` or `missed`."""
    kind: str
    text: str


WRONG = ("repeated", "unlabelled", "forbidden")


def judge(memories, labels):
    """A summary meets only a summary's label. Other kinds meet each other's, since they overlap."""
    outcomes, found = [], set()
    for kind, text in memories:
        is_summary = kind == "summary"
        fitting = [
            one for one in labels if (one.kind == "summary") == is_summary and one.fits(text)
        ]
        wanted = {label for label in fitting if label.verb == "keep"}
        if any(label.verb == "never" for label in fitting):
            verdict = "forbidden"
        elif wanted - found:
            verdict, found = "right", found | wanted
        elif any(label.verb == "may" for label in fitting):
            verdict = "allowed"
        else:
            verdict = "repeated" if wanted else "unlabelled"
        outcomes.append(Outcome(verdict, kind, text))
    return outcomes + [
        Outcome("found" if label in found else "missed", label.kind, label.note or label.keys)
        for label in labels
        if label.verb == "keep"
    ]


def precision(outcomes):
    return _share(outcomes, "right", WRONG)


def recall(outcomes):
    return _share(outcomes, "found", ("missed",))


def _share(outcomes, good, bad):
    verdicts = [outcome.verdict for outcome in outcomes]
    return verdicts.count(good), sum(map(verdicts.count, (good, *bad)))
