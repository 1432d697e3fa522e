"""What a reader should know before trusting a memory here, and the labels that say it."""

import re

import msgspec

from lorelog.recall.file_fingerprints import Change

_BRACKETS = re.compile(r"[][(),]")


class Caveats(msgspec.Struct, frozen=True, kw_only=True):
    stale_files: dict[str, Change] = {}
    branch: str = ""
    """Another branch, on which it was learned."""
    unmerged: bool = False
    """False until Git has been asked about `branch`."""
    sibling: str = ""
    """The name of the related project that it belongs to."""
    disputed: bool = False
    tentative: bool = False

    @property
    def labels(self) -> list[str]:
        labels = ["tentative"] if self.tentative else []
        if self.sibling:
            labels.append(f"from project {as_label(self.sibling)}")
        if self.branch:
            branch = "unmerged branch" if self.unmerged else "branch"
            labels.append(f"from {branch} {as_label(self.branch)}")
        for path, change in list(self.stale_files.items())[:1]:
            labels.append(f"stale: {as_label(path.rpartition('/')[2])} {change}")
        return [*labels, "reported wrong"] if self.disputed else labels


NONE = Caveats()


def as_label(name: str) -> str:
    """A name cannot close the bracket that it stands in."""
    return _BRACKETS.sub("", name)[:32]
