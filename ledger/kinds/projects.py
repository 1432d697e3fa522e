"""The events about projects, and the user's choices for them."""

from typing import Literal

import msgspec

from ledger.kinds.body import Body, Handling, Revision

Mode = Literal["off", "local", "normal"]
Subject = Literal["project", "path", "remote"]


class ProjectCard(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """A project as it may leave the device: without a path."""

    id: str
    name: str
    remote: str = ""


class ProjectLocated(Body, frozen=True, kw_only=True):
    KIND = "project.located"
    HANDLING = Handling("project", "device", paths=("project", "path"))

    project: ProjectCard
    path: str
    fingerprint: str = ""
    """Recognises the folder after a rename."""
    linked: bool = False
    """The user chose this, so it outranks the folder's remote."""


class ProjectSeen(Body, frozen=True, kw_only=True):
    """Records further folders and remotes of a project's work, so that rules for them reach it."""

    KIND = "project.seen"
    HANDLING = Handling("project", "device", paths=("paths", "remotes"))

    project: str
    paths: tuple[str, ...] = ()
    """Such as a worktree, which may be removed later."""
    remotes: tuple[str, ...] = ()


class ProjectKnownAs(Body, frozen=True, kw_only=True):
    """Lists hashed names that a restriction follows. They outlive the erasure of its project."""

    KIND = "project.known_as"
    HANDLING = Handling("rule", "personal", erase="never", restore="carried")

    project: str
    """The ID of the restricted project, or one that is derived from a rule's pattern."""
    folders: tuple[str, ...] = ()
    """The fingerprints of its own folders."""
    remotes: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    """Any others, such as its paths."""


class ProjectAliased(Body, frozen=True, kw_only=True):
    """Records that the card's remote also names this project."""

    KIND = "project.aliased"
    HANDLING = Handling("project", "personal", restore="carried", paths=("project",))

    project: ProjectCard


class ProjectNamed(Body, frozen=True, kw_only=True):
    """Records a project that an import met, and whose folder it could not tell."""

    KIND = "project.named"
    HANDLING = Handling("project", "device", paths=("project",))

    project: ProjectCard


class ProjectMerged(Body, frozen=True, kw_only=True):
    """A project is part of another, or no longer is."""

    KIND = "project.merged"
    HANDLING = Handling("rule", "personal", restore="carried")

    project: str
    into: str
    merged: bool
    revision: Revision


class ProjectRuled(Body, frozen=True, kw_only=True):
    KIND = "project.ruled"
    HANDLING = Handling("rule", "personal", restore="carried", paths=("pattern",))

    subject: Subject
    pattern: str
    mode: Mode | None
    """None removes the rule."""
    revision: Revision
    """One more than the highest that its writer had seen for this rule. No clock is trusted."""


class ProjectRelated(Body, frozen=True, kw_only=True):
    """Two projects recall from each other, or no longer do."""

    KIND = "project.related"
    HANDLING = Handling("rule", "personal", restore="carried")

    project: str
    other: str
    related: bool
    revision: Revision


class ProvidersForbidden(Body, frozen=True, kw_only=True):
    """Lists the kinds of provider that get nothing of a project. The highest revision holds."""

    KIND = "project.forbade"
    HANDLING = Handling("rule", "personal", erase="never", restore="carried")

    project: str
    kinds: tuple[str, ...] = ()
    revision: Revision
