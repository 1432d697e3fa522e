"""Ollama and LM Studio, as far as their documented requests and replies go."""

import pytest

from tests.support.embedding_server import EmbeddingServer
from tests.support.machine import eventually
from tests.support.transcripts import Claude


def check_of(machine, status=0):
    return next(c for c in machine("doctor", status=status)["checks"] if c["name"] == "search")


@pytest.mark.parametrize(
    ("kind", "ending", "path"),
    [
        ("ollama", "", "/api/embed"),
        ("lmstudio", "", "/v1/embeddings"),
        ("lmstudio", "/v1/", "/v1/embeddings"),
    ],
)
def test_a_server_finds_what_shares_no_word(machine, embedder, kind, ending, path):
    prefixes = {"query_prefix": "query: ", "document_prefix": "document: "}
    embedder.use_on(machine, kind, base_url=embedder.url + ending, api_key_env="KEY", **prefixes)
    machine.environment["KEY"] = "sesame"
    car, _ = machine.save("The car"), machine.save("The physician")
    found = machine("recall", "search", "automobile")
    assert ([hit["id"] for hit in found["hits"]], found["backend"]) == ([car], "hybrid:mock")
    for asked, headers, body in embedder.requests:
        assert (asked, headers["Authorization"]) == (path, "Bearer sesame")
        assert (body.keys(), body["model"]) == ({"model", "input"}, "bag")
    assert {"document: The car\n", "query: automobile"} <= set(embedder.texts)
    assert check_of(machine)["summary"] == "hybrid, 2 of 2 vectors"


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        ({"tamper": lambda vectors: [v[:3] for v in vectors]}, "embedding_wrong_size"),
        ({"tamper": lambda vectors: [*vectors, vectors[0]]}, "embedding_wrong_size"),
        ({"tamper": lambda vectors: [*vectors[1:], [1.0]]}, "embedding_wrong_size"),
        ({"tamper": lambda vectors: []}, "embedding_wrong_size"),
        ({"tamper": lambda vectors: [[0] * len(v) for v in vectors]}, "embedding_wrong_size"),
        ({"tamper": lambda vectors: [[1e99] * len(v) for v in vectors]}, "embedding_wrong_size"),
        ({"instead": (200, {}, b"<html>\xff")}, "embedding_server_bad_reply"),
        ({"instead": (404, {}, b'{"error": "no such model"}')}, "embedding_server_refused"),
        (None, "embedding_server_down"),
    ],
)
def test_a_faulty_server_leaves_full_text_search_and_is_named(machine, embedder, fault, code):
    embedder.use_on(machine)
    id = machine.save("The car")
    assert machine("sweep")["embedded"] == 1
    vars(embedder).update(fault) if fault else embedder.close()
    found = machine("recall", "search", "car")
    assert [hit["id"] for hit in found["hits"]] == [id]
    assert (found["backend"], found["fallback"]["code"]) == ("fts", code)
    assert "words alone" in machine.cli("recall", "search", "car")[2]
    assert code.replace("_", " ") in check_of(machine, status=1)["summary"]
    assert machine("status")["search"]["made"] == 1


def test_a_redirect_is_not_followed(machine, embedder):
    elsewhere = EmbeddingServer()
    embedder.instead = (307, {"Location": f"{elsewhere.url}/api/embed"}, b"")
    embedder.use_on(machine)
    machine.save("The car")
    assert machine("sweep")["fallback"]["code"] == "embedding_server_refused"
    elsewhere.close()
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("server", "complaint"),
    [
        ({"base_url": "http://models.example.com"}, "allow_remote"),
        ({"base_url": "http://127.0.0.1.example.com"}, "allow_remote"),
        ({"base_url": "http://127.0.0.1@example.com"}, "password"),
        ({"base_url": "localhost:9"}, "must look like"),
        ({"kind": "other"}, "kind"),
    ],
)
def test_only_a_server_on_this_machine_is_accepted(machine, embedder, server, complaint):
    embedder.use_on(machine, **server)
    assert complaint in machine.error("config", "validate")["message"]


def test_a_remote_server_can_be_allowed_and_an_unknown_backend_is_named(machine, embedder):
    embedder.use_on(machine, base_url="https://models.example.com", allow_remote=True)
    assert machine("config", "validate")["ok"]
    for backend in ("hybrid:ollama-nomic", "embed:lmstudio-nomic", "embed", "fuzzy"):
        machine.search_with(backend=backend)
        assert machine("config", "validate")["ok"]
    for backend in ("hybrid:nobody", "fts:local", "hybrid:", "vector"):
        machine.search_with(backend=backend)
        assert f"`{backend}`" in machine.error("config", "validate")["message"]


def test_another_machine_gets_nothing_of_a_local_project(machine, embedder):
    # This address reaches our own server, and is not loopback's.
    embedder.use_on(machine, base_url=f"http://0.0.0.0:{embedder.server_port}", allow_remote=True)
    machine.save("The car", cwd=machine.folder("open"))
    machine("project", "set", "local")
    id = machine.save("The pangolin gateway needs a restart")
    machine.read(Claude(machine).prompt("A captured pangolin"))
    (machine.folder("shop/docs") / "a.md").write_text("A written pangolin")
    machine("knowledge", "add", "docs", "--path", "docs", "--wait")
    machine("sweep")
    machine.wake()
    found = machine("recall", "search", "--explain", "the pangolin gateway")
    assert (found["fallback"]["code"], len(found["hits"])) == ("project_local", 1)
    assert machine("knowledge", "search", "written pangolin")["hits"]
    assert id in machine.prompt("Why does the pangolin gateway need a restart?")
    assert [word in " ".join(embedder.texts) for word in ("car", "pangolin")] == [True, False]


def test_a_model_that_finds_everything_alike_is_as_quiet(machine, embedder):
    embedder.offset = 0.15
    embedder.use_on(machine)
    car = machine.save("The car")
    assert machine.search("automobile") == [car]
    assert machine.search("physician") == []


def test_a_prompt_does_not_wait_for_a_slow_server_and_uses_it_again_later(machine, embedder):
    embedder.use_on(machine, api_key_env="KEY")
    car = machine.save("The car physician")
    eventually(lambda: machine.raw_hook(machine.payload("SessionStart"), KEY="sesame"))
    sessions = map(str, range(10_000))
    eventually(lambda: car in machine.prompt("automobile doctor", session_id=next(sessions)))
    embedder.delay = 1.5
    assert car in machine.prompt("car physician", session_id="slow")
    embedder.delay = 0
    eventually(lambda: car in machine.prompt("automobile doctor", session_id=next(sessions)))


@pytest.fixture
def ask(machine, embedder):
    """Sends a prompt to a service that uses a server which counts as another machine."""
    embedder.use_on(machine, base_url=f"http://0.0.0.0:{embedder.server_port}", allow_remote=True)
    car, sessions = machine.save("The car physician"), map(str, range(10_000))
    eventually(lambda: car in machine.prompt("automobile doctor", session_id=next(sessions)))
    return lambda text: car in machine.prompt(text, session_id=next(sessions))


def test_another_machine_gets_a_prompt_without_its_secrets(embedder, ask):
    key = "ghp_" + "aB3dE5gH7jK9mN1pQ3sT5vW7yZ9bC1dE3fG5"
    eventually(lambda: ask(f"car physician pangolin {key}") and "pangolin" in embedder.texts[-1])
    assert key not in " ".join(embedder.texts)


@pytest.mark.parametrize("cause", ["project", "agent", "settings"])
def test_another_machine_gets_no_prompt_when_nothing_is_recorded(machine, embedder, ask, cause):
    if cause == "project":
        machine("pause")
    elif cause == "agent":
        machine("pause", "--agent", "claude")
    else:
        machine.paths.config_file.write_text('{"recall_search": {"backend": "fts"},}')
    assert ask("car physician pangolin")
    assert "pangolin" not in " ".join(embedder.texts)
