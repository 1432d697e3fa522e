"""Looks up a session that another tool names, in lorelog's index or the agent's transcript."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ledger.kinds import Prompt
from lorelog.agents.registry import format_of
from lorelog.agents.transcript import TranscriptContext, followed_key
from lorelog.capture import transcript_discovery
from lorelog.capture.counts import Tally
from lorelog.capture.cursors import Transcript
from lorelog.importers.entries import ImportPlace
from lorelog.store import Store
from lorelog.text.jsonl import UnreadableRecord, read_lines
from projections import session_queries

_AGENTS = ("claude", "codex")
_UUID_LENGTH = 36
_COMPARED_CHARACTERS = 1_900
"""claude-mem cuts a prompt at 4,000 UTF-16 units."""


class SessionLookup:
    def __init__(self, store: Store, environment: Mapping[str, str]) -> None:
        self._store, self._environment = store, environment
        self._places: dict[str, ImportPlace] = {}
        self._prompts: dict[str, set[int]] = {}

    def place_of(self, session: str) -> ImportPlace:
        """Return a session's directory or project, or an empty place if neither is known."""
        if session not in self._places:
            transcript = self._transcripts.get(session)
            told = place_in(transcript) if transcript else None
            self._places[session] = told or self._as_read(session) or ImportPlace()
        return self._places[session]

    def has_prompt(self, session: str, text: str) -> bool:
        """Whether the session's transcript holds this prompt."""
        if session not in self._prompts and (transcript := self._transcripts.get(session)):
            self._prompts[session] = _prompts_in(transcript)
        return _hashed(text) in self._prompts.get(session, ())

    @cached_property
    def _transcripts(self) -> dict[str, Transcript]:
        """The transcripts by session ID, which is a file's name, or in Codex the name's end."""
        found = {}
        for agent in _AGENTS:
            folders = [f for f in format_of(agent).history(self._environment) if f.is_dir()]
            for transcript in transcript_discovery.transcripts_in(folders, agent, Tally()):
                found[transcript.session] = found[transcript.session[-_UUID_LENGTH:]] = transcript
        return found

    def _as_read(self, session: str) -> ImportPlace | None:
        """Return the project in which lorelog captured a session. Imported prompts do not count."""
        for part in session_queries.starting_with(self._store.index, session) if session else ():
            if self._store.ledger.taken([followed_key(part.project, part.agent, session)]):
                return ImportPlace(project=part.project)
        return None


def place_in(transcript: Transcript) -> ImportPlace | None:
    with suppress(OSError):
        if (found := transcript_discovery.place_of(transcript)) and os.path.isabs(found[0]):
            return ImportPlace(directory=found[0], remote=found[1].remote, branch=found[1].branch)
    return None


def _hashed(prompt: str) -> int:
    return hash(prompt.strip()[:_COMPARED_CHARACTERS])


def _prompts_in(transcript: Transcript) -> set[int]:
    """Return the hashes of a transcript's prompts. A whole history of hashes fits in memory."""
    parser = format_of(transcript.agent).parser(TranscriptContext(transcript.session, ""), b"")
    prompts = set[int]()
    with suppress(OSError):
        for line in read_lines(Path(transcript.path)):
            with suppress(UnreadableRecord):
                records = parser.feed(line.data)
                prompts.update(_hashed(one.text) for one in records if one.kind is Prompt)
    return prompts
