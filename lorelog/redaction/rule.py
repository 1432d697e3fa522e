"""Defines a rule that recognises a secret by the text around it."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lorelog.redaction.secret_values import Span
from lorelog.redaction.value_readers import secret_group

Reader = Callable[[str, re.Match[str]], Span | list[Span] | None]
"""Takes the text and the lead's match, and returns the secret or secrets that it finds."""


class Rule(NamedTuple):
    """Where `lead` matches after a trigger, `read` finds the secret.

    Both expressions apply to the `normalised` text. A trigger must also match the original in
    RE2, ignoring case, so it is best a plain word.
    """

    kind: str
    triggers: Sequence[str]
    lead: str
    read: Reader = secret_group
