import pytest


@pytest.mark.parametrize(
    ("kind", "status", "body"),
    [
        ("ollama", 404, rb'{"error": "model \"bag\" not found, try pulling it first"}'),
        ("lmstudio", 400, b'{"error": "No models loaded. Please load a model."}'),
    ],
)
def test_a_model_that_the_server_lacks_is_named(machine, embedder, kind, status, body):
    embedder.instead = (status, {}, body)
    embedder.use_on(machine, kind)
    machine.save("The car")
    assert "does not have the model `bag`" in machine("sweep")["fallback"]["message"]
