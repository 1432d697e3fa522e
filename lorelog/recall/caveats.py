"""What a reader should know before trusting a memory here, and the labels that say it."""

import re

import msgspec

from lorelog.recall.file_fingerprints import Change

_BRACKETS = re.compile(r"[][(),]")


class Caveats(msgspec.Struct, frozen=True, kw_only=True):
    """The reasons why a memory may not hold in the current checkout."""

    stale_files: dict[str, Change] = {}
    branch: str = ""
    """The branch on which the memory was learned, if that is not the current one."""
    unmerged: bool = False
    """Whether `branch` is known to be unmerged, which is false until Git has been asked."""
    sibling: str = ""
    """The name of the related project that the memory belongs to."""
    disputed: bool = False
    tentative: bool = False
    correction: str = ""
    """The ID of a teammate's correction, which does not replace the memory."""

    @property
    def labels(self) -> list[str]:
        labels = ["tentative"] if self.tentative else []
        if self.correction:
            labels.append(f"corrected by a teammate in {self.correction}")
        if self.sibling:
            labels.append(f"from project {as_label(self.sibling)}")
        if self.branch:
            branch = "unmerged branch" if self.unmerged else "branch"
            labels.append(f"from {branch} {as_label(self.branch)}")
        for path, change in list(self.stale_files.items())[:1]:
            labels.append(f"stale: {as_label(path.rpartition('/')[2])} {change}")
        return [*labels, "reported wrong"] if self.disputed else labels


def as_label(name: str) -> str:
    """Shorten a name and remove its brackets and commas, so that it cannot end a label."""
    return _BRACKETS.sub("", name)[:32]
