"""Asks the gate for a store, and makes the permits that every way out of the device takes."""

import msgspec

from lorelog.policy.gate import Denial, Origin, Sink, decide
from lorelog.policy.snapshot import policy_of
from lorelog.store import Store
from projections import projects


class Permit(msgspec.Struct, frozen=True):
    """Leave to send text from one origin to one sink. It is valid only while the rules allow that.

    Whatever sends calls `check` just before it does, and passes all text through `redact`.
    """

    store: Store
    origin: Origin
    sink: Sink

    def denial(self) -> Denial | None:
        return decide(policy_of(self.store.index, self.store.settings), self.origin, self.sink)

    def check(self, consequence: str = "Nothing was sent") -> None:
        if why := self.denial():
            raise why.error(consequence)

    def redact(self, text: str) -> str:
        """Take out secrets, private passages and every text that has been erased."""
        return self.store.redactor_at(0).redact(text)

    def redact_json(self, document: str | bytes) -> bytes:
        """Redact every string value in a JSON document."""

        def redacted(value: object) -> object:
            if isinstance(value, dict):
                return {key: redacted(part) for key, part in value.items()}
            if isinstance(value, list):
                return [*map(redacted, value)]
            return self.redact(value) if isinstance(value, str) else value

        return msgspec.json.encode(redacted(msgspec.json.decode(document)))


def allows(store: Store, project_id: str, sink: Sink) -> bool:
    """Whether what is stored of a project may go to the sink. An empty ID stands for no project."""
    return not Permit(store, Origin(projects=(project_id,)), sink).denial()


def withheld_projects(store: Store, sink: Sink) -> set[str]:
    """The IDs of all the projects of which nothing may go to the sink."""
    store.index.refresh()
    policy = policy_of(store.index, store.settings)
    known = projects.every(store.index) if policy.holders or policy.opt_in else ()
    denied = (each for each in known if decide(policy, Origin(projects=(each.id,)), sink))
    return {id for project in denied for id in project.members}
