"""An erased text leaves the indexes, and stays out."""

import random
import shutil
from contextlib import closing

import apsw
import numpy as np
import pytest

from lorelog.embedding.model import EmbeddingModel
from lorelog.erasure.plan import ErasureTarget
from lorelog.erasure.text_matching import spellings_of
from lorelog.knowledge import bases, vectors
from lorelog.knowledge.erasure import _lines_holding
from lorelog.recall import vector_files


def erase(machine, text, *options, status=0):
    (file := machine.home / "secret").write_text(text)
    return machine("erase", "--text-file", file, *options, status=status)


def test_erase_clears_the_indexes_names_the_files_and_keeps_it_out(machine, docs):
    plain = docs.write("a.md", "Kept before.\nThe word is zanzibar quokka.\nKept after.")
    wrapped = docs.write("b.md", "Say Zanzibar\n  quokka twice.")
    gone = docs.write("c.md", "Once zanzibar quokka")
    docs.add()
    gone.write_text("No longer")
    assert erase(machine, "zanzibar quokka", "--yes")["files"] == [str(plain), str(wrapped)]
    assert machine.files_holding("zanzibar") == []
    plain.rename(docs.root / "renamed.md")
    docs.index.unlink()
    docs.refresh()
    assert docs.hits("kept")[0]["text"] == "Kept before.\n[REDACTED:erased]\nKept after."
    assert machine.files_holding("zanzibar") == []


def test_erase_reaches_an_index_of_another_version(machine, docs):
    docs.write("a.md", "Kept.\nThe word is zanzibar.")
    docs.add()
    with closing(apsw.Connection(str(docs.index))) as index:
        index.execute("PRAGMA user_version = 1")
    shutil.rmtree(docs.root)
    erase(machine, "zanzibar", "--yes")
    assert machine.files_holding("zanzibar") == []


def test_erase_shows_the_files_and_asks_even_if_no_event_has_the_text(machine, docs):
    file = docs.write("a.md", "The word is zanzibar.")
    docs.add()
    assert erase(machine, "zanzibar", "--dry-run")["files"] == [str(file)]
    erase(machine, "zanzibar", status=1)
    assert docs.paths("zanzibar") == ["a.md"]


def test_what_was_erased_stays_out_when_its_folder_comes_back(machine, docs):
    docs.write("a.md", "Kept.\nThe word is zanzibar.")
    docs.add()
    away = docs.root.rename(machine.home / "away")
    docs.root.symlink_to(private := machine.folder("private"))
    (private / "diary.md").write_text("Nobody asked for this zanzibar to be read.")
    assert erase(machine, "zanzibar", "--yes")["files"] == []
    assert machine.files_holding("zanzibar") == []
    docs.root.unlink()
    away.rename(docs.root)
    docs.refresh()
    assert (docs.paths("kept"), machine.files_holding("zanzibar")) == (["a.md"], [])


def test_erasing_the_line_that_names_a_secret_does_not_lay_it_bare(machine, docs):
    docs.write("a.yml", "quokka_password: |\n  zanzibar-X91k2j\n")
    docs.add()
    erase(machine, "quokka", "--yes")
    assert machine.files_holding("zanzibar") == []


def test_a_name_and_an_earlier_version_are_erased_too(machine, docs):
    docs.write("zanzibar.md", "Plain")
    edited = docs.write("a.md", "Once quokka")
    docs.add()
    edited.write_text("No longer")
    docs.refresh()
    erase(machine, "quokka", "--yes")
    assert machine.files_holding("quokka") == []
    erase(machine, "zanzibar", "--yes")
    assert (docs.refresh()["skipped"], machine.files_holding("zanzibar")) == ({"erased": 1}, [])


@pytest.mark.parametrize("while_embedding", [False, True])
def test_no_vector_outlives_its_text(machine, docs, while_embedding):
    class Embedder:
        name, english_only = "random", False

        def documents(self, texts, abridged=False):
            if while_embedding and "zanzibar" in texts[0]:
                erase(machine, "zanzibar", "--yes")
            return np.random.default_rng(8).normal(size=(len(texts), 64)).astype("float32")

    docs.write("a.md", "The word is zanzibar.")
    docs.add()
    with machine.store() as store:
        (base,) = bases.every(store)
    vectors.embed(machine.paths, base, EmbeddingModel(Embedder()))
    with closing(vector_files.knowledge_index_of(machine.paths, base.id)) as index:
        if not while_embedding:
            assert index.vectors.count() == 1
            erase(machine, "zanzibar", "--yes")
        assert index.vectors.count() == 0


def test_every_line_with_the_text_is_found_without_reading_the_file_for_each():
    dice, target, looked_at = random.Random(8), ErasureTarget(spellings=spellings_of("red fox")), []
    pieces = [["plain"], ["a red fox"], ["so red", "", "fox so"], ["red", "fox and red", "fox"]]
    lines = [line for _ in range(500) for line in dice.choice(pieces)]

    def holds(text):
        looked_at.append(len(text))
        return target.is_in(text)

    found = list(_lines_holding(text := "\n".join(lines), holds))
    assert set(found) == set(lines) - {"plain", ""}
    assert found.count("a red fox") == lines.count("a red fox")
    assert sum(looked_at) < 50 * len(text)
