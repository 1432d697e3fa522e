"""Counts the records that reading a source inserted, found already stored or skipped."""

import msgspec

MOST_ERRORS = 20
UNFINISHED = "the last line is unfinished"


class LineError(msgspec.Struct, frozen=True):
    path: str
    line: int
    """The line's number, or 0 for the file as a whole."""
    reason: str


class Tally(msgspec.Struct):
    inserted: int = 0
    existing: int = 0
    skipped: int = 0
    reasons: dict[str, int] = {}
    """Why records were skipped, and how many for each reason."""
    errors: list[LineError] = []
    """The first few of the lines that could not be read."""

    @property
    def only_failed(self) -> bool:
        """Whether nothing was read, and what was skipped was unreadable rather than left out."""
        has_failed = 0 < min(self.skipped, MOST_ERRORS) == len(self.errors)
        is_being_written = self.reasons.keys() == {UNFINISHED}
        return has_failed and not (self.inserted or self.existing or is_being_written)

    def skip(self, reason: str, count: int = 1) -> None:
        self.skipped += count
        self.reasons[reason] = self.reasons.get(reason, 0) + count

    def fail(self, path: str, line: int, reason: str) -> None:
        self.skip(reason)
        if len(self.errors) < MOST_ERRORS:
            self.errors.append(LineError(path, line, reason))
