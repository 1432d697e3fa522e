"""Targets that read what people and models write."""

import re
from contextlib import suppress
from datetime import date
from itertools import pairwise
from pathlib import Path

import apsw

from ledger.errors import LorelogError
from lorelog.agents.transcript import ToolCall
from lorelog.capture import text_cleaning
from lorelog.extract.filter import builtin
from lorelog.extract.filter.matching import verdict_on
from lorelog.extract.rules.agent_statements import last_diagnosis
from lorelog.git.ignore_patterns import Patterns
from lorelog.git.remote_urls import normalise
from lorelog.importers import markdown_notes
from lorelog.importers.entries import ImportPlace
from lorelog.importers.files import read_markdown
from lorelog.knowledge.chunking import chunks_of
from lorelog.recall import code_searches, periods, prompt_text, query_syntax, search_terms
from lorelog.redaction.redactor import Redactor
from lorelog.shell import error_lines, error_signatures, parsing
from lorelog.text import markdown, textfile, times
from lorelog.text.remarks import remarks_in
from lorelog.wiki import pages
from projections import tokens
from projections.memory_queries import Memory
from relay import address
from relay.server.location import locate
from tests.extract.rules import sessions, test_agent_statements, test_prompts
from tests.extract.rules.sessions import summarise
from tests.fuzz import mutation
from tests.fuzz.running import Target, target
from tests.redaction import test_redactor

ROOT = Path(__file__).parents[2]


def of_text(samples, read):
    encoded = [sample.encode() for sample in samples]
    return Target(encoded, mutation.plain, lambda data: read(data.decode()))


PROMPTS = [row[0] for row in (*test_prompts.REQUESTS, *test_prompts.INFERRED)]


def shell_runs():
    """Each a command, and then its output."""
    text = (ROOT / "tests/fuzz/shell_runs.txt").read_text("utf-8")
    return f"\n{text}".rstrip().split("\n$ ")[1:]


def sections(pattern, start):
    texts = (file.read_text("utf-8") for file in sorted(ROOT.glob(pattern)))
    return [part[:2_500] for text in texts for part in re.split(f"\n(?={start})", text)]


def memory(title, body):
    facts = (0, "mem_" + "a" * 16, b"", "prj", "lesson", 0, "current", False, False, *[""] * 5)
    return Memory(*facts, title, body, b"")


@target(300)
def encodings(machine):
    def read(data):
        textfile.decode_prose(data).encode()

    codecs = ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")
    yield Target(["Café “déjà”\r\nvu".encode(codec) for codec in codecs], mutation.raw, read)


@target(400)
def dates(machine):
    def read(text):
        if period := periods.named_in(text, date(2026, 10, 1)):
            period.holds(date(2026, 9, 1))
        if (at := times.parse(text)) is not None:
            assert times.parse(times.iso(at)) == at
        times.shown(times.iso(times.end_of(text)))

    stamps = ["2026-10-01T09:30:00.5+02:00", "2026/1/2 9:30 UTC", "2026-10-01", "7d", "20261001"]
    yield of_text([*stamps, "3 weeks ago", "on 4 March 2025", "last June", "in 2024"], read)


@target(300)
def addresses(machine):
    """Nothing is connected to."""

    def read(text):
        normalise(text, machine.home)
        text = text.replace("\0", "")  # No argument can hold one.
        for parse in (locate, address.listen_address):
            with suppress(LorelogError):
                parse(text)
        url = address.relay_url(text)
        assert address.relay_url(url) == url

    remotes = ["git@example.com:team/shop.git", "ssh://git@example.com:22/scm/a/b", "../shop"]
    relays = ["https://relay.example.com:8443", "127.0.0.1:7790", "http://[::1]:80/"]
    yield of_text([*relays, *remotes, "postgresql://me:word@localhost:5432/relay?a=b"], read)


@target(300)
def queries(machine):
    """Whatever is typed becomes an expression that SQLite takes."""
    database = apsw.Connection(":memory:")
    database.execute("CREATE VIRTUAL TABLE texts USING fts5(words)")

    def read(text):
        query_syntax.with_prefix_match(text)
        tokens.for_index(text)
        parsed = query_syntax.parse(text)
        query_syntax.snippet(text, parsed)
        if parsed.every:
            database.execute("SELECT * FROM texts(?)", (parsed.every,)).fetchall()

    typed = ['redis "connection refused" -docker', "retry* OR backoff", "src/getUserId.ts v1.2"]
    yield of_text(typed + PROMPTS[:9], read)


@target(200)
def commands(machine):
    def read(text):
        parsing.calls(text)
        code_searches.search_in(text)
        code_searches.search_by_tool("Grep", text, "src")
        text_cleaning.is_lorelog_call(ToolCall("Bash", text))

    greps = ["cd api && rg -n -t py 'def (load|save)\\b' src | head", 'git grep -e "a b" -- "*.ts"']
    greps += ["bash -lc 'FOO=1 grep -rnE --include=*.go \"x[a-z]+\" .'", "find . -name '*_test.py'"]
    yield of_text(greps * 20 + [run.partition("\n")[0] for run in shell_runs()], read)


@target(200)
def error_output(machine):
    def read(text):
        (
            error_lines.shows_failure(text),
            error_lines.shows_success(text),
            error_lines.is_environment_error(text),
        )
        for part in (text, error_lines.main_error_line(text)):
            met = error_signatures.signature_of(part)
            error_signatures.is_same(met, met), error_signatures.is_quoted_in(met, met)
            error_signatures.is_generic(part)

    yield of_text([run.partition("\n")[2] for run in shell_runs() if "\n" in run], read)


@target(150)
def prompts_read(machine):
    def read(text):
        (
            prompt_text.query_of(text),
            search_terms.terms_of(text),
            verdict_on(text, "prompt", builtin.RULES),
        )
        remarks_in(text)
        steps = sessions.steps(sessions.person(text), sessions.agent("Done."))
        summarise(steps)

    yield of_text(PROMPTS, read)


@target(100)
def replies_read(machine):
    def read(text):
        failing = sessions.bad("pytest", f"E   KeyError: 'port'\n{text}")
        work = (failing, sessions.edit("src/cart.py"), sessions.ok("pytest", "3 passed"))
        steps = sessions.steps(sessions.person("mend the cart"), *work, sessions.agent(text))
        summarise(steps), last_diagnosis(steps)

    yield of_text([*test_agent_statements.KEPT, *test_agent_statements.LEFT], read)


@target(300)
def redaction(machine):
    redactor = Redactor()

    def read(text):
        redacted = redactor.redact(text)
        if len(text) < 1_000:  # Hundreds of URLs within each other outlast its passes.
            assert redactor.redact(redacted) == redacted
        assert redacted.count("\n") == text.count("\n")
        text_cleaning.clean(text, redactor, text_cleaning.LONGEST_MESSAGE)

    placed = [template.replace("@@", secret, 1) for template, secret in test_redactor.SECRETS]
    yield of_text([*placed, *dict(test_redactor.tokens()).values(), *test_redactor.HARMLESS], read)


@target(60)
def wiki_pages(machine):
    def read(text):
        pages.read(text), pages.read_single_page(text), pages.is_wiki_page(text)
        list(markdown.links(text))

    written = [pages.written(memory("A `title`", body)) for body in sections("docs/wiki.md", "## ")]
    front = '---\ntitle: "Redis"\ntags: [a, b]\nabout: >\n  more\n---\n# Redis\n\n- see [[x|y]]\n'
    yield of_text([*written, front + written[0]], read)


@target(60)
def wiki_round_trip(machine):
    def read(text):
        title, _, body = text.partition("\n")
        title = f"T{title}"
        (section,) = pages.read(pages.written(memory(title, body))).sections
        assert section.fingerprint == pages.PageSection(title=title, body=body).fingerprint

    yield of_text(sections("docs/[a-f]*.md", "## "), read)


@target(40)
def plain_notes(machine):
    def read(data):
        (file := machine.home / "notes.md").write_bytes(data)
        list(markdown_notes.entries(read_markdown(file), ImportPlace(), fallback_topic="notes"))

    front = "---\nname: Redis\ntype: lesson\ndate: 2026-10-01\n---\n- Decision: one\n- [ ] two\n"
    samples = [front] * 5 + sections("docs/importing.md", "## ")
    yield Target([sample.encode() for sample in samples], mutation.plain, read)


@target(100)
def documents(machine):
    def read(text):
        for name in ("a.md", "a.rst", "a.adoc", "a.py", "a.ts", "a.txt"):
            chunks = list(chunks_of(name, text))
            assert "".join(chunk.text for chunk in chunks).strip() == text.strip()
            for chunk, following in pairwise(chunks):
                assert following.line == chunk.line + chunk.text.count("\n")

    rst = "=====\nTitle\n=====\n\nPart\n----\n\n.. function:: load(path)\n\n   Reads::\n\n     x\n"
    code = sections("lorelog/knowledge/*.py", "class ") + sections(
        "lorelog/agents/*/*.js", "export"
    )
    yield of_text([rst] * 5 + sections("docs/k*.md", "## ") + code, read)


@target(200)
def ignore_patterns(machine):
    def read(text):
        patterns = Patterns(text.split("\n"))
        patterns.covers("src/a b/é.py"), patterns.verdict(text[:200], True)

    yield of_text(["*.py[cod]\n!/keep/**/x\nbuild/\n\\#a\\ \n[[:digit:]!a-z]?\n**/é"], read)
