"""Makes a machine's past, for retention to work on."""

import json
import time
from unittest import mock

from lorelog.extract.findings import Finding, Step
from lorelog.extract.persist import MemoryBatch
from lorelog.policy.project_context import context_with_id


def days_ago(days):
    """Within the block, commands that run in this process do so at that time."""
    real = time.time_ns
    return mock.patch("time.time_ns", lambda: real() - int(days * 86_400e9))


def distil(machine, *transcripts, age=100):
    with days_ago(age):
        for transcript in transcripts:
            machine.read(transcript)
        machine("sweep")
    return transcripts[0]


def keep_for(machine, days):
    """The other settings stay."""
    file = machine.paths.config_file
    settings = json.loads(file.read_text()) if file.exists() else {}
    machine.configure(**settings | {"retention": {"event_payload_days": days}})


def prune(machine, days=90):
    """Returns how many captures lost their text. Retention is off again afterwards."""
    keep_for(machine, days)
    removed = machine("sweep")["removed"]
    keep_for(machine, 0)
    return removed


def learn_as_0_1(machine, transcript, lesson, task):
    """Store a lesson as 0.1.0's rules wrote one, with words of the prompt at its end."""
    machine.read(transcript.prompt(task))
    with machine.store() as store:
        *_, prompt = store.ledger.read(kinds=["capture.prompt"])
        source = Step(prompt.id, prompt.header.at, prompt.body)
        body = f"{lesson}. Task: {task}"
        finding = Finding(kind="lesson", title=lesson, body=body, sources=(source,))
        site = context_with_id(store.index, store.settings, prompt.body.project)
        batch = MemoryBatch(store)
        batch.add(finding, site, "rules")
        store.append(batch.drafts)
