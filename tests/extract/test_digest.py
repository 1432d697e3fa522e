"""What of a session a model is sent."""

from tests.support.transcripts import Claude


def sent(machine, model, transcript):
    machine.read(transcript)
    machine("sweep")
    return [tuple(turn[1:]) for document in model.documents for turn in document["session"]]


def test_it_holds_the_words_the_causes_and_the_failures_and_no_other_output(machine, model):
    transcript = Claude(machine).prompt("Fix the tests").reply("Let me look at the failures.")
    transcript.shell("cat settings.py", "SECRET_SAUCE = 1").shell("grep x *.py", "", failed=True)
    for _ in range(2):
        transcript.shell("pytest -q", "E   ImportError: No module named 'yaml'", failed=True)
    transcript.reply("Looking. It fails because the extras are missing.").shell("ls", "a b")
    transcript.shell("uv sync --all-extras", "Installed").shell("pytest -q", "3 passed")
    transcript.reply("All **three** pass.")
    assert sent(machine, model, transcript) == [
        ("person", "Fix the tests"),
        (
            "failed",
            "$ pytest -q → ImportError: No module named 'yaml' (2 times)"
            " | then $ uv sync --all-extras | then $ (the same)",
        ),
        ("agent", "It fails because the extras are missing."),
        ("agent", "All three pass."),
    ]


def test_a_typed_sentence_survives_in_the_middle_of_a_pasted_log(machine, model):
    log = [f"2026-10-01 10:00:{n % 60:02} DEBUG pool.{n} acquired id={n}" for n in range(600)]
    said = ["WE ONLY USE UNDERSCORES IN NAMES!!", "请不要再改这个文件了。"]
    prompt = "\n".join([*log[:200], said[0], *log[200:400], said[1], *log[400:]])
    ((_, text),) = sent(machine, model, Claude(machine).prompt(prompt))
    assert (all(words in text for words in said), len(text) < 700) == (True, True)


def test_a_long_session_has_its_replies_cut_and_none_of_its_prompts(machine, model):
    transcript, prompts = Claude(machine), [f"Now do step {n} of the plan" for n in range(60)]
    for number, prompt in enumerate(prompts):
        middle = " ".join(f"Detail {n} was handled." for n in range(200))
        transcript.prompt(prompt).reply(f"Step {number} is done. {middle} Shall I go on?")
    turns = sent(machine, model, transcript)
    assert [text for role, text in turns if role == "person"] == prompts
    assert all(text.endswith("Shall I go on?") for role, text in turns if role == "agent")
    assert (len(model.requests), len(model.requests[0]) < 40_000) == (1, True)


def test_a_session_with_nothing_to_learn_from_costs_no_call(machine, model):
    assert sent(machine, model, Claude(machine).shell("ls", "a b")) == []
    assert (model.requests, machine("extract", "jobs")["jobs"][0]["status"]) == ([], "done")


def test_a_secret_is_redacted_before_its_line_is_cut(machine, model):
    secret = "ACME-" + "7" * 300
    machine.read(Claude(machine).shell(f"deploy --key {secret}", "error: refused", failed=True))
    model.choose_on(machine, redaction={"patterns": [r"ACME-\d{300}"]})
    machine("sweep")
    assert (b"deploy" in model.requests[0], b"7777" in model.requests[0]) == (True, False)
