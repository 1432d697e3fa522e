"""The events about projects, and the user's choices for them."""

from typing import Literal

import msgspec

from ledger.kinds.body import Body, Revision

Mode = Literal["off", "local", "normal"]
Subject = Literal["project", "path", "remote"]


class ProjectCard(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A project as it may leave the device: without a path."""

    id: str
    name: str
    remote: str = ""


class ProjectLocated(Body, frozen=True, kw_only=True):
    KIND = "project.located"
    DEVICE_ONLY = True

    project: ProjectCard
    path: str
    fingerprint: str = ""
    """Recognises the folder after a rename."""
    linked: bool = False
    """The user chose this, so it outranks the folder's remote."""


class ProjectAliased(Body, frozen=True, kw_only=True):
    """Records that the card's remote also names this project."""

    KIND = "project.aliased"

    project: ProjectCard


class ProjectNamed(Body, frozen=True, kw_only=True):
    """Records a project that an import met, and whose folder it could not tell."""

    KIND = "project.named"
    DEVICE_ONLY = True

    project: ProjectCard


class ProjectMerged(Body, frozen=True, kw_only=True):
    """A project is part of another, or no longer is."""

    KIND = "project.merged"

    project: str
    into: str
    merged: bool
    revision: Revision


class ProjectRuled(Body, frozen=True, kw_only=True):
    KIND = "project.ruled"

    subject: Subject
    pattern: str
    mode: Mode | None
    """None removes the rule."""
    revision: Revision
    """One more than the highest that its writer had seen for this rule. No clock is trusted."""


class ProjectRelated(Body, frozen=True, kw_only=True):
    """Two projects recall from each other, or no longer do."""

    KIND = "project.related"

    project: str
    other: str
    related: bool
    revision: Revision


class ProvidersForbidden(Body, frozen=True, kw_only=True):
    """Lists the kinds of provider that get nothing of a project. The highest revision holds."""

    KIND = "project.forbade"

    project: str
    kinds: tuple[str, ...] = ()
    revision: Revision
