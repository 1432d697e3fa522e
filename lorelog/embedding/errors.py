"""Why there are no vectors. None of these is fatal: full-text search answers instead."""

from ledger.errors import LorelogError


class NoVectors(LorelogError):
    """Its message never quotes a text that was to be embedded."""


def wrong_size(problem: str) -> NoVectors:
    return NoVectors(
        "embedding_wrong_size",
        f"The embedding model's reply has the wrong size: {problem}.",
        "Check the model. If it was changed on purpose, run `lorelog rebuild --vectors`.",
    )
