"""What every MCP tool is made of."""

from typing import Annotated, ClassVar

import msgspec
from msgspec import Meta

from lorelog.capture.sites import Site
from lorelog.store import Store

Limit = Annotated[int, Meta(ge=1, le=100)]
When = Annotated[str, Meta(description="A date, or an age such as 7d")]


class Outcome(msgspec.Struct, frozen=True):
    text: str
    fields: object


class Tool(msgspec.Struct, forbid_unknown_fields=True):
    """A tool's fields are its arguments, and its docstring is what the model reads."""

    NAME: ClassVar[str]
    WRITES: ClassVar[bool] = False
    SYNONYMS: ClassVar[dict[str, str]] = {}
    """Other names that a model may well give an argument."""

    def run(self, store: Store, site: Site) -> Outcome:
        raise NotImplementedError
