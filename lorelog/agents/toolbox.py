"""Tells an agent's shell and its editors from its other tools."""

import re
from collections.abc import Collection

import msgspec

from lorelog.agents.transcript import Call
from lorelog.jsonl import Unreadable, parse

PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)


class Arguments(msgspec.Struct, gc=False):
    command: str = ""
    path: str = ""
    file_path: str = ""
    camel_path: str = msgspec.field(default="", name="filePath")
    notebook_path: str = ""
    patch: str = ""
    patch_text: str = msgspec.field(default="", name="patchText")


_ARGUMENTS = msgspec.json.Decoder(Arguments)


class Toolbox(msgspec.Struct, frozen=True):
    shells: Collection[str]
    editors: Collection[str]

    def call(self, tool: str, arguments: bytes) -> Call:
        """A model may get a tool's arguments wrong, and the call is recorded all the same."""
        text = arguments.decode(errors="replace")
        if tool not in self.shells and tool not in self.editors:
            return Call(tool, arguments=text)
        try:
            known = parse(_ARGUMENTS, arguments)
        except Unreadable:
            return Call(tool, arguments=text)
        if tool in self.shells:
            return Call(tool, command=known.command)
        patched = PATCHED.findall(known.patch or known.patch_text)
        named = (known.path, known.file_path, known.camel_path, known.notebook_path, *patched)
        return Call(tool, arguments=text, changed=tuple(filter(None, named)))
