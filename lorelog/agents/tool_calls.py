"""Tells an agent's shell and its editors from its other tools."""

import re
from collections.abc import Collection

import msgspec

from lorelog.agents.transcript import ToolCall
from lorelog.text.jsonl import UnreadableRecord, parse

PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)


class ToolArguments(msgspec.Struct, gc=False):
    command: str = ""
    path: str = ""
    file_path: str = ""
    camel_path: str = msgspec.field(default="", name="filePath")
    notebook_path: str = ""
    patch: str = ""
    patch_text: str = msgspec.field(default="", name="patchText")


_ARGUMENTS = msgspec.json.Decoder(ToolArguments)


class ToolKinds(msgspec.Struct, frozen=True):
    shells: Collection[str]
    editors: Collection[str]

    def call(self, tool: str, arguments: bytes) -> ToolCall:
        """A model may get a tool's arguments wrong, and the call is recorded all the same."""
        text = arguments.decode(errors="replace")
        if tool not in self.shells and tool not in self.editors:
            return ToolCall(tool, arguments=text)
        try:
            known = parse(_ARGUMENTS, arguments)
        except UnreadableRecord:
            return ToolCall(tool, arguments=text)
        if tool in self.shells:
            return ToolCall(tool, command=known.command)
        patched = PATCHED.findall(known.patch or known.patch_text)
        named = (known.path, known.file_path, known.camel_path, known.notebook_path, *patched)
        return ToolCall(tool, arguments=text, changed=tuple(filter(None, named)))
