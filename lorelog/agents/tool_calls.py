"""Builds a tool call's record, with the command that it ran or the files that it changed."""

import re
from collections.abc import Collection

import msgspec

from lorelog.agents.decoding import try_parse
from lorelog.agents.transcript import ToolCall

PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)


class ToolArguments(msgspec.Struct, gc=False):
    command: str = ""
    workdir: str | None = None
    dir_path: str | None = None
    path: str = ""
    file_path: str = ""
    camel_path: str = msgspec.field(default="", name="filePath")
    notebook_path: str = ""
    patch: str = ""
    patch_text: str = msgspec.field(default="", name="patchText")


class ToolKinds(msgspec.Struct, frozen=True):
    shells: Collection[str]
    editors: Collection[str]

    def call(self, tool: str, arguments: bytes) -> ToolCall:
        """Parse a tool's JSON arguments into a call. Malformed arguments are kept as text."""
        text = arguments.decode(errors="replace")
        is_known = tool in self.shells or tool in self.editors
        known = try_parse(ToolArguments, arguments) if is_known else None
        if known is None:
            return ToolCall(tool, arguments=text)
        if tool in self.shells:
            folders = tuple(filter(None, (known.workdir, known.dir_path)))
            return ToolCall(tool, command=known.command, folders=folders)
        patched = PATCHED.findall(known.patch or known.patch_text)
        named = (known.path, known.file_path, known.camel_path, known.notebook_path, *patched)
        return ToolCall(tool, arguments=text, changed=tuple(filter(None, named)))
