import pytest

from ledger import kinds
from ledger.event import Draft
from ledger.files import FileLock
from projections import (
    agent_pauses,
    cleanups,
    consolidations,
    erasure_notices,
    filings,
    import_runs,
    judged_recalls,
    knowledge_bases,
    pools,
    projects,
)
from projections.agent_pauses import periods

CARD = kinds.ProjectCard("prj_1", "api", "example.com/api")
SESSION = {"agent": "claude", "session": "s", "project": CARD.id}
MEMORY = {"id": "mem_abcdefgh", "kind": "lesson", "title": "Use WAL"}
READ_MODELS = [
    (kinds.AgentPaused(agent="claude"), periods),
    (kinds.DeviceNamed(device=bytes(32), name="laptop"), pools.device_names),
    (kinds.MemoryFiled(memory="mem_1", topic="Storage", revision=1), filings.latest),
    (kinds.MemorySaved(**MEMORY, supersedes=("mem_1",)), filings.corrections),
    (kinds.MemorySaved(**MEMORY, private=True), filings.private_ids),
    (
        kinds.KnowledgeDefined(id="kb_1", project="", name="docs", root="/d", max_file_bytes=1),
        knowledge_bases.defined,
    ),
    (kinds.Consolidated(run="con_1", by="person"), consolidations.commits),
    (kinds.ConsolidationUndone(run="con_1"), consolidations.undone_runs),
    (kinds.Imported(run="imp_1", source="jsonl", keys=()), import_runs.commits),
    (kinds.ImportUndone(run="imp_1", keys=()), import_runs.undone),
    (
        kinds.RecallJudged(**SESSION, record="r", judge="model", helpful=("mem_1",)),
        lambda index: judged_recalls.verdicts(index, "model"),
    ),
    (kinds.ErasureNoticed(devices=(bytes(32),)), erasure_notices.unheeded),
    (kinds.ProjectAliased(project=CARD), lambda index: projects.aliases(index, [CARD.id])),
    (kinds.MemoryRetracted(memory="mem_1", cleanup="cln_1"), cleanups.retractions),
    (
        kinds.ProjectRuled(subject="path", pattern="/p", mode="off", revision=1),
        projects.rule_history,
    ),
]


@pytest.mark.parametrize(("body", "query"), READ_MODELS)
@pytest.mark.parametrize("eraser_catches_up", [True, False])
def test_an_open_reader_sees_another_writers_event_and_then_its_erasure(
    machine, body, query, eraser_catches_up
):
    with machine.store() as reader, machine.store() as writer:
        assert not query(reader.index)
        (event,) = writer.ledger.append([Draft(body)])
        assert len(query(reader.index)) == 1
        writer.ledger.erase([event.id])
        if eraser_catches_up:
            writer.index.catch_up(erased=[event])
        assert not query(reader.index)


def test_reading_pauses_does_not_wait_for_a_writer_of_other_events(machine):
    with machine.store() as reader, machine.store() as writer:
        writer.append([Draft(kinds.AgentPaused(agent="claude"))])
        (saved,) = writer.append([Draft(kinds.MemorySaved(**MEMORY))])
        reader.ledger.lock = FileLock(machine.paths.write_lock, patience=0)
        with writer.ledger.lock:
            writer.ledger.append([Draft(kinds.Prompt(**SESSION, record="r", cwd="/"))])
            writer.ledger.erase([saved.id])
            assert agent_pauses.in_force(reader.index, "claude")
        assert reader.index.position == saved.position
