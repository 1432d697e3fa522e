"""What a hook around a tool call asks about: a search that is coming, or an error that came."""

import os

import msgspec

from lorelog.agents.hook_call import AFTER_TOOL, HookCall
from lorelog.config.settings import Settings
from lorelog.policy.project_context import ProjectContext
from lorelog.recall.code_searches import CodeSearch, search_by_tool, search_in
from lorelog.recall.earlier_fixes import error_in
from lorelog.shell.error_signatures import Signature

TOOL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure", AFTER_TOOL)


def question_in(call: HookCall, settings: Settings) -> CodeSearch | Signature | None:
    """None for most calls, which are then answered without a look at the index."""
    command = call.command if call.tool == "Bash" else ""
    may_have_failed = settings.fix_context.enabled and command and call.output
    if may_have_failed and (error := error_in(command, call.output, call.failed, call.cwd)):
        return error
    if call.event in ("PreToolUse", AFTER_TOOL) and settings.search_context.enabled:
        return search_in(command) or search_by_tool(call.tool, call.pattern, call.path)
    return None


def narrowed(context: ProjectContext, cwd: str, search: CodeSearch) -> ProjectContext:
    """A search of one folder is work in that part of the project, wherever the agent stands."""
    if context.checkout and len(search.paths) == 1:
        path = os.path.realpath(os.path.join(cwd, search.paths[0]))
        if path.startswith(top := f"{context.checkout.root}/"):
            return msgspec.structs.replace(context, subdirectory=path.removeprefix(top))
    return context
