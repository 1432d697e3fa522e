"""Finds the code search or the error in a tool call that a hook reports."""

import os

import msgspec

from lorelog.agents.dialect import AFTER_TOOL
from lorelog.agents.hook_call import HookCall
from lorelog.config.settings import Settings
from lorelog.policy.project_context import ProjectContext
from lorelog.recall.code_searches import CodeSearch, search_by_tool, search_in
from lorelog.recall.earlier_fixes import error_in
from lorelog.shell.error_signatures import Signature


def question_in(call: HookCall, settings: Settings) -> CodeSearch | Signature | None:
    """The search or the error to recall memories for. Most calls have none, and skip the index."""
    command = call.command if call.tool == "Bash" else ""
    may_have_failed = settings.fix_context.enabled and command and call.output
    if may_have_failed and (error := error_in(command, call.output, call.failed, call.cwd)):
        return error
    if call.event in ("PreToolUse", AFTER_TOOL) and settings.search_context.enabled:
        return search_in(command) or search_by_tool(call.tool, call.pattern, call.path)
    return None


def narrow_to_search(context: ProjectContext, cwd: str, search: CodeSearch) -> ProjectContext:
    """Set the context's subdirectory to the folder being searched, if the search names one."""
    if context.checkout and len(search.paths) == 1:
        path = os.path.realpath(os.path.join(cwd, search.paths[0]))
        if path.startswith(top := f"{context.checkout.root}/"):
            return msgspec.structs.replace(context, subdirectory=path.removeprefix(top))
    return context
