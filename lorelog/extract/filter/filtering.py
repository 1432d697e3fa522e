"""Applies the event filter to a session's steps for extraction, and to a prompt for recall."""

from collections.abc import Sequence

import msgspec

from ledger.kinds import Capture, Notice
from lorelog.agents.stored_prompts import reinterpret_prompt
from lorelog.config.paths import Paths
from lorelog.config.settings import Settings
from lorelog.extract.filter.matching import FilterVerdict, as_read, verdict_on
from lorelog.extract.filter.rules_file import in_force
from lorelog.extract.findings import Step
from lorelog.store import Store
from lorelog.store.failure_log import log

COORDINATOR, WORKER = "coordinator", "worker"
"""The `speaker` of the `Notice` made from a task, and from a report. Neither can instruct."""


class Filtered(msgspec.Struct, frozen=True):
    steps: list[Step]
    """What extraction may see, with the same IDs and in the same order."""
    left_out: dict[str, int]
    """How many steps each rule dropped or cut down. In a preview, how many it would have."""


def filter_steps(store: Store, steps: Sequence[Step]) -> Filtered:
    """Drop or unwrap the steps that a rule matches. Each step is judged on its own."""
    steps = _without_wrapping(steps)
    mode = store.settings.event_filter.mode
    if mode == "off":
        return Filtered(list(steps), {})
    rules = in_force(store.paths.filter_rules)
    kept, left_out = [], dict[str, int]()
    for step in steps:
        if (verdict := verdict_on(*as_read(step.capture), rules)) is None:
            kept.append(step)
            continue
        left_out[verdict.rule] = left_out.get(verdict.rule, 0) + 1
        if verdict.text:
            kept.append(msgspec.structs.replace(step, capture=_unwrapped(step.capture, verdict)))
    return Filtered(kept if mode == "on" else list(steps), left_out)


def worth_recalling(paths: Paths, settings: Settings, prompt: str) -> str:
    """The part of a prompt to recall memories for: all of it, the task it assigns, or ""."""
    mode = settings.event_filter.mode
    verdict = None if mode == "off" else verdict_on(prompt, "prompt", in_force(paths.filter_rules))
    if verdict and mode == "preview":
        log.info("the event filter would take a prompt as `%s`", verdict.action)
    elif verdict:
        return verdict.text if verdict.action == "task" else ""
    return prompt


def _without_wrapping(steps: Sequence[Step]) -> list[Step]:
    """Strip a harness's own text from stored prompts, whatever the filter's mode."""
    meant = ((step, reinterpret_prompt(step.capture)) for step in steps)
    return [
        step if capture is step.capture else msgspec.structs.replace(step, capture=capture)
        for step, capture in meant
        if capture
    ]


def _unwrapped(capture: Capture, verdict: FilterVerdict) -> Notice:
    shared = {name: getattr(capture, name) for name in Capture.__struct_fields__}
    speaker = COORDINATOR if verdict.action == "task" else WORKER
    return Notice(**shared | {"text": verdict.text, "speaker": speaker})
