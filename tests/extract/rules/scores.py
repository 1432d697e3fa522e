"""Precision and recall on the labelled samples: `python -m tests.extract.rules.scores`."""

from collections import Counter
from pathlib import Path

from tests.extract.rules.sessions import after_work, found, person

SAMPLES = sorted((Path(__file__).parent / "samples").glob("*.txt"))


def outcomes(path):
    """Each row's text, the kinds that it should give, and the findings that it gives."""
    for row in path.read_text(encoding="utf-8").splitlines():
        if not row.startswith("#"):
            labels, _, text = row.replace("\\n", "\n").partition(" | ")
            findings = found(person(text)) if "prompts" in path.name else after_work(text)
            yield text, Counter(labels.split(",") if labels != "-" else ()), findings


def counts(path):
    """How many findings had the right kind, how many there were, and how many were expected."""
    right = made = expected = 0
    for _, kinds, findings in outcomes(path):
        right += (kinds & Counter(finding.kind for finding in findings)).total()
        made += len(findings)
        expected += kinds.total()
    return right, made, expected


if __name__ == "__main__":
    for sample in SAMPLES:
        print("{0}: precision {1}/{2}, recall {1}/{3}".format(sample.name, *counts(sample)))
        for text, kinds, findings in outcomes(sample):
            if kinds != Counter(finding.kind for finding in findings):
                print(f"    {text!r} gave {[(one.kind, one.title) for one in findings]}")
