"""Vectors as a projection: made in the background, made again, and destroyed."""

import json
import shutil
import subprocess
import threading
from contextlib import closing

import numpy as np
import pytest

from lorelog.recall import vector_files
from projections.nearest_vectors import Neighbours, Selection, packed, signs_of
from projections.vectors import Space, VectorFile
from tests.support.machine import eventually
from tests.support.transcripts import Claude


@pytest.fixture(autouse=True)
def hybrid(machine, embedder):
    embedder.use_on(machine)


def load(machine, titles_and_days):
    path = machine.home / "memories.jsonl"
    lines = ({"kind": "lesson", "title": t, "time": day * 86_400} for t, day in titles_and_days)
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    machine("import", "jsonl", path)


def stored(machine, corpus="memories"):
    with closing(vector_files.file_of(machine.paths, "mock", corpus)) as file:
        return file.vectors(file.keys_after(0))


def on_disk(machine):
    files = [path for path in machine.paths.vectors.rglob("*") if path.is_file()]
    return subprocess.run(["cat", "/dev/null", *files], capture_output=True).stdout


def test_words_answer_until_the_service_has_made_the_vectors_newest_first(machine, embedder):
    days = [1 + 37 * n % 100 for n in range(100)]
    load(machine, [(f"car {day}", day) for day in days])
    found = machine("recall", "search", "car")
    assert (len(found["hits"]), found["fallback"]["code"]) == (10, "vectors_building")
    machine.wake()
    eventually(lambda: machine.search("automobile"))
    batches = [body["input"] for _, _, body in embedder.requests if "car " in body["input"][0]]
    newest = [max(int(text.split()[1]) for text in batch) for batch in batches]
    assert len(newest) > 2 and newest == sorted(newest, reverse=True) and newest[0] == 100

    embedder.requests.clear()
    id = machine.save("The physician")
    assert machine.search("doctor") == [id]
    assert sorted(embedder.texts) == ["The physician\n", "doctor"]  # So it borrowed the model.

    shutil.rmtree(machine.paths.vectors)
    eventually(lambda: len(stored(machine)) == 101)
    embedder.weights = "second"
    embedder.use_on(machine, model="another")
    eventually(lambda: embedder.requests[-1][2]["model"] == "another")
    eventually(lambda: machine.search("doctor") == [id])


def test_vectors_outlive_a_replay_but_not_damage_or_a_swapped_model(machine, embedder):
    id = machine.save("The car")
    assert machine("sweep")["embedded"] == 1
    machine("rebuild")
    assert machine("sweep")["embedded"] == 0
    machine("rebuild", "--vectors")
    assert machine("sweep")["embedded"] == 1
    (machine.paths.vectors / "mock" / "memories.db").write_bytes(b"damage" * 999)
    assert machine.search("automobile") == [id]
    embedder.weights = "second"
    assert machine.search("automobile") == [id]


def test_another_ledgers_vectors_are_not_used(machine):
    machine.save("First")
    machine("ledger", "backup", machine.home / "backup.db")
    machine.save("The car")
    machine("sweep")
    shutil.copytree(machine.paths.vectors, machine.home / "kept")
    machine("ledger", "restore", machine.home / "backup.db", "--yes")
    assert not machine.paths.vectors.exists()
    id = machine.save("The physician")
    shutil.copytree(machine.home / "kept", machine.paths.vectors)
    assert (machine.search("automobile"), machine.search("doctor")) == ([], [id])


def test_erasing_destroys_the_vectors_whichever_backend_is_chosen_now(machine):
    machine.save("The physician")
    machine("sweep")
    innocent = stored(machine)
    machine.save("The hunter2 car")
    machine.read(Claude(machine).prompt("Is hunter2 still valid?"))
    machine("sweep")
    vectors = {*stored(machine).values(), *stored(machine, "turns").values()} - {*innocent.values()}
    traces = [*vectors, *signs_of(np.array([np.frombuffer(v, np.int8) for v in vectors]))]
    assert len(vectors) >= 2 and all(trace in on_disk(machine) for trace in traces)
    machine.search_with(backend="fts")
    (machine.home / "secret").write_text("hunter2")
    machine("erase", "--text-file", machine.home / "secret", "--yes")
    assert not any(trace in on_disk(machine) for trace in traces)
    assert stored(machine) == innocent


def test_a_text_erased_while_it_is_being_embedded_gets_no_vector(machine, embedder):
    id, _ = machine.save("The hunter2 car"), machine.save("The physician")
    asked, erased = threading.Event(), threading.Event()

    def hold(texts):
        if "The hunter2 car\n" in texts:
            asked.set()
            erased.wait(20)

    embedder.before_answering = hold
    with machine.start("sweep") as sweep:
        assert asked.wait(20)
        machine("erase", id, "--yes")
        erased.set()
        assert sweep.wait(20) == 0
    assert len(stored(machine)) == 1


def test_filters_and_operators_hold_for_what_meaning_finds(machine):
    car = machine.save("The car")
    machine.save("The car", cwd=machine.folder("other"))
    machine("recall", "retract", machine.save("A car"))
    machine.save("Ticket SB-413")
    assert machine.search("automobile") == [car]
    assert machine.search("automobile", "--kind", "todo") == []
    for exact in ('"automobile"', "automobile -red", "automobile*", "SB-412"):
        assert machine.search(exact) == []
    assert machine.search('where is the "automobile" of a vehicle') == [car]
    assert machine.search("where is the automobile of a vehicle -car") == []


def test_turns_are_found_by_meaning_and_tools_output_is_not_embedded(machine, embedder):
    machine.read(Claude(machine).prompt("The car").shell("make", "ECONNRESET").reply("Done"))
    assert machine.turns("automobile")[0]["snippet"] == "The car"
    assert [hit["role"] for hit in machine.turns("ECONNRESET")] == ["tool"]
    assert machine.turns("automobile", cwd=machine.folder("other")) == []
    assert len(stored(machine, "turns")) == 2


def test_the_shortlist_of_signs_finds_the_nearest_of_those_selected(tmp_path):
    chance = np.random.default_rng(5)
    vectors = chance.normal(size=(5_000, 100)).astype(np.float32)
    query = vectors[0] / np.linalg.norm(vectors[0])
    vectors[4_000:4_010] += 2 * vectors[0]
    with closing(VectorFile(tmp_path / "vectors.db")) as file:
        file.start_afresh(Space("random", packed(vectors)[0], 0.0), b"")
        rows, neighbours = (
            [*zip(range(5_000), packed(vectors), signs_of(vectors), strict=True)],
            Neighbours(file),
        )
        for part in (rows[:500], rows[500:4_005], rows[4_005:]):
            file.add(part, b"")
            neighbours.refresh()
        odd = Selection(np.arange(1, 5_003, 2))
        found = neighbours.nearest(query, odd, 5, also=[7])
        assert found.keys() == {7, *range(4_001, 4_010, 2)}
        assert found[7] == pytest.approx(query @ vectors[7] / np.linalg.norm(vectors[7]), abs=0.01)
        assert neighbours.lacking(odd) == 1


def test_the_service_finds_by_meaning_what_was_said_or_tagged_since_its_last_search(machine):
    def found(*options):
        return [hit["snippet"] for hit in machine.turns("automobile", *options)]

    first = Claude(machine).prompt("The car")
    machine.read(first)
    machine.wake()
    eventually(found)
    second = Claude(machine).prompt("A car")
    machine.read(second)
    assert sorted(found()) == ["A car", "The car"]
    machine("session", "annotate", first.session, "--tag", "x")
    assert found("--tag", "x") == ["The car"]
    machine("session", "annotate", first.session, "--remove-tag", "x")
    assert found("--tag", "x") == []


def test_a_sweep_fills_a_gap_below_the_last_vector(machine):
    machine.read(Claude(machine).prompt("The car").prompt("A physician"))
    assert machine("sweep")["embedded"] == 2
    with closing(vector_files.file_of(machine.paths, "mock", "turns")) as file:
        file.forget([min(file.keys_after(0))])
    assert machine("sweep")["embedded"] == 1


def test_a_short_remark_has_no_vector_while_a_tool_call_follows_it(machine, embedder):
    transcript = Claude(machine).prompt("Why is the car slow?").reply("Let me look")
    machine.read(transcript)
    assert machine("sweep")["embedded"] == 2
    transcript.shell("make", "done").reply("A long finding. " * 30).shell("make test", "passed")
    machine.read(transcript.reply("Now the brakes").shell("make brakes", "ok").reply("It is fixed"))
    embedder.requests.clear()
    machine("sweep")
    assert {text[:11] for text in embedder.texts} & {
        "Now the bra",
        "It is fixed",
        "A long find",
    } == {
        "It is fixed",
        "A long find",
    }
    assert machine("session", "search", "brakes")["backend"] != "fts"

    machine.wake()
    made = len(stored(machine, "turns"))
    with machine.store() as store:
        *_, call = store.ledger.read(kinds=["capture.tool"])
    machine("erase", call.id.hex(), "--yes")
    eventually(lambda: len(stored(machine, "turns")) == made + 1)
