"""Defines the errors of embedding. None is fatal, since full-text search answers instead."""

import re

from ledger.errors import LorelogError

NO_SUCH_MODEL = re.compile(
    r"model.?not.?(found|exist)|deployment.?not.?found|no models loaded|no endpoints found for"
    r"|(invalid|unknown|no such|not a valid).model\b"
    r"|\bmodels?[ /]\S{1,200} (is |was )?(not found|does not exist)",
    re.IGNORECASE,
)


class NoVectors(LorelogError):
    """A text could not be embedded. The message never quotes that text."""

    @property
    def blames_the_model(self) -> bool:
        """Whether the model should be opened again before it is next used."""
        return self.code.startswith("embedding_")


def wrong_size(problem: str) -> NoVectors:
    return NoVectors(
        "embedding_wrong_size",
        f"The embedding model's reply has the wrong size: {problem}.",
        "Check the model. If it was changed on purpose, run `lorelog rebuild --vectors`.",
    )
