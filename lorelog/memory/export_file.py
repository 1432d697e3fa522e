"""Exports memories to a file, as JSON Lines or as Markdown."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from itertools import count, groupby
from pathlib import Path

import msgspec

from ledger.errors import LorelogError
from ledger.files import replacing
from ledger.kinds import MEMORY_KINDS
from lorelog.config.paths import Paths
from lorelog.git.checkout import is_checkout, possible_roots
from lorelog.memory.jsonl_files import exported
from lorelog.policy import gate
from lorelog.policy.gate import Origin
from lorelog.policy.permits import Permit
from lorelog.policy.project_context import context_at
from lorelog.recall.memory_search import as_saved
from lorelog.store import Store
from lorelog.text import times
from projections import memory_queries, projects
from projections.memory_queries import Memory

_EXPORTED_ID = re.compile(r'^(?:\{"id":"|`)(mem_\w+)', re.MULTILINE)
_MARKUP = re.compile(r"[\\`*_\[\]<>#]")
_LIVE = r"<(?=[A-Za-z/!?])|!(?=\[)"
_PAIRED_TICKS = re.compile(r"[^`]*(?:`[^`]+`(?!`)[^`]*)*|\s*`{3,}[^`]*")
# After a backslash, in a link's target or in a table's row, a backtick may not open code.
_DOUBTFUL = re.compile(r"\\`|\]\((?![^\s`()<]*\))|\]:|\|\s*:?-|-:?\s*\|")


def export(
    store: Store, memories: Iterable[Memory], format: str, path: Path, *, force: bool
) -> int:
    """Write memories to a file, and count them. Only an untouched export needs no `force`."""
    numbers = count()
    memories = (memory for memory, _ in zip(memories, numbers, strict=False))
    require_outside(store.paths, path)
    if not (force or _is_an_earlier_export(store, path)):
        require_new(path, "Choose another name, or add --force.")
    if format == "markdown":
        write_file(store.paths, path, (text.encode() for text in _markdown(store, memories)))
    else:
        write_file(store.paths, path, json_lines(exported(store, memory) for memory in memories))
    if not _is_a_stream(path):
        store.state.set_milestone(_note_of(path), _digest_of(path))
    return next(numbers)


def allowed_at(store: Store, memories: Iterable[Memory], path: Path) -> list[Memory]:
    """Keep the memories that may be written to a path, which may lie in a repository."""
    folders = possible_roots(os.path.realpath(path))
    if _is_a_stream(path) or not (root := next(filter(is_checkout, folders), None)):
        return [*memories]
    here, sink = context_at(store.index, store.settings, root).project.members, gate.TO_REPOSITORY

    def origin_of(memory: Memory) -> Origin:
        return Origin(
            projects=() if memory.project in here else (memory.project,),
            private=_is_private(store, memory),
            everywhere=not (memory.project or memory.pools),
        )

    return [memory for memory in memories if not Permit(store, origin_of(memory), sink).denial()]


def _is_private(store: Store, memory: Memory) -> bool:
    """Whether a memory is private, or a later version of it is."""
    versions = [memory]
    for version in versions:
        ids = (
            memory_queries.successors(store.index, version.id) if version.state != "current" else ()
        )
        later = (memory_queries.get(store.index, id) for id in ids)
        versions += [each for each in later if each and each not in versions]
    return any(as_saved(store, version).private for version in versions)


def require_new(path: Path, hint: str) -> None:
    """Refuse to replace a file that has anything in it."""
    if not _is_a_stream(path) and path.exists() and path.stat().st_size:
        raise LorelogError("exists", f"{path} exists, and would be overwritten.", hint)


def json_lines(values: Iterable[object]) -> Iterator[bytes]:
    return (msgspec.json.encode(value) + b"\n" for value in values)


def write_file(paths: Paths, path: Path, chunks: Iterable[bytes]) -> None:
    require_outside(paths, path)
    if _is_a_stream(path):
        with path.open("ab") as stream:
            stream.writelines(chunks)
        return
    with replacing(path.resolve()) as draft, draft.open("wb") as file:
        file.writelines(chunks)


def require_outside(paths: Paths, path: Path) -> None:
    """Refuse a path in the data directory, where it could replace the ledger or escape `erase`."""
    if path.resolve().is_relative_to(paths.data):
        raise LorelogError(
            "invalid_path", f"{path} is inside lorelog's data directory.", "Choose another place."
        )


def _is_a_stream(path: Path) -> bool:
    """A pipe or a terminal cannot be replaced, and the file behind `/dev/stdout` must not be."""
    return path.exists() and (not path.is_file() or str(path.parent) in ("/dev", "/dev/fd"))


def _is_an_earlier_export(store: Store, path: Path) -> bool:
    """Whether a file is as an export left it or, without a note of that, has nothing to lose."""
    if _is_a_stream(path) or not path.exists():
        return False
    if noted := store.state.milestone(_note_of(path)):
        return bool(noted == _digest_of(path))
    text, stored = path.read_text("utf-8", "replace"), set[str]()
    for id in _EXPORTED_ID.findall(text):
        if (memory := memory_queries.get(store.index, id)) is None:
            return False
        stored.update(section(memory).split("\n"), [repr((id, memory.title, memory.body))])
    return bool(stored) and all(_adds_nothing(line, stored) for line in text.split("\n"))


def _adds_nothing(line: str, stored: set[str]) -> bool:
    if not line.startswith("{"):
        return line in stored or line.startswith(("# ", "## ", "`mem_"))
    try:
        fields = msgspec.json.decode(line)
    except (msgspec.DecodeError, RecursionError):
        return False
    return repr((fields.get("id"), fields.get("title"), fields.get("body", ""))) in stored


def _note_of(path: Path) -> str:
    return f"exported {hashlib.sha256(os.fsencode(path.resolve())).hexdigest()}"


def _digest_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _markdown(store: Store, memories: Iterable[Memory]) -> Iterator[str]:
    known = {id: project for project in projects.every(store.index) for id in project.members}

    def project_of(memory: Memory) -> tuple[str, str]:
        project = known.get(memory.project)
        return (project.name, project.id) if project else ("Every project", "")

    def rank(memory: Memory) -> tuple[tuple[str, str], int]:
        order: tuple[str, ...] = MEMORY_KINDS
        return project_of(memory), -order.index(memory.kind) if memory.kind in order else 1

    for (name, _), in_project in groupby(sorted(memories, key=rank), project_of):
        yield f"# {_plain(name)}\n\n"
        for kind, of_kind in groupby(in_project, lambda memory: memory.kind):
            yield f"## {_plain(kind).capitalize()}\n\n"
            yield from map(section, of_kind)


def section(memory: Memory) -> str:
    flags = {"pinned": memory.pinned, "done": memory.done, memory.state: memory.state != "current"}
    facts = [f"`{memory.id}`", times.iso(memory.at)[:10], *(flag for flag in flags if flags[flag])]
    # Quoted, so that a heading or an open fence in a body cannot swallow the rest of the page.
    body = "".join(f"> {line}".rstrip() + "\n" for line in _without_html(memory.body).splitlines())
    return f"### {_plain(memory.title)}\n\n{' · '.join(facts)}\n\n" + (f"{body}\n" if body else "")


def _plain(text: str) -> str:
    return re.sub(r"\\_(?=\w)(?<=\w\\_)", "_", _MARKUP.sub(r"\\\g<0>", text))


def _without_html(text: str) -> str:
    """Escape HTML tags and images outside code, so that a viewer runs and fetches nothing."""
    has_paired_ticks = all(map(_PAIRED_TICKS.fullmatch, text.splitlines()))
    has_plain_code = has_paired_ticks and not _DOUBTFUL.search(text)

    def escape(found: re.Match[str]) -> str:
        if found["code"] or len(found["slashes"]) % 2:
            return found[0]
        return f"{found['slashes']}\\{found['live']}"

    code = r"`[^`\n]+`" if has_plain_code else "(?!)"
    return re.sub(rf"(?P<code>{code})|(?<!\\)(?P<slashes>\\*)(?P<live>{_LIVE})", escape, text)
