import random

import pytest

from identity.passphrase import require_strong
from ledger.errors import LorelogError


def refusal(passphrase, user_inputs=()):
    with pytest.raises(LorelogError) as caught:
        require_strong(passphrase, user_inputs)
    assert caught.value.code == "weak_passphrase"
    return caught.value


@pytest.mark.parametrize(
    "passphrase",
    [
        "walrus tin orbit meadow",
        "象が月で静かに本を読んでいる",
        random.Random(1).randbytes(2000).hex(),
    ],
    ids=["words", "japanese", "long"],
)
def test_a_strong_passphrase_is_accepted(passphrase):
    assert require_strong(passphrase) is None


@pytest.mark.parametrize(
    ("passphrase", "cause"),
    [
        ("  ", "empty"),
        ("x7#Qp!2vLm9", "11 of the 12 bytes"),
        ("x7#Qp!2v        ", "8 of the 12 bytes"),
        ("password1234", "easy to guess"),
        ("ｐａｓｓｗｏｒｄ１２３４", "easy to guess"),
        ("a" * 500, "easy to guess"),
        ("password123" * 20, "easy to guess"),
    ],
    ids=lambda value: value[:16],
)
def test_a_weak_passphrase_is_refused_with_the_cause(passphrase, cause):
    assert cause in refusal(passphrase).message


def test_a_refusal_passes_on_the_warning_and_the_suggestions():
    from zxcvbn import zxcvbn

    feedback, error = zxcvbn("abcabcabcabc")["feedback"], refusal("abcabcabcabc")
    assert feedback["warning"] and feedback["warning"] in error.message
    assert feedback["suggestions"] and all(tip in error.hint for tip in feedback["suggestions"])


def test_the_device_name_makes_a_weak_passphrase():
    require_strong("quokka-zx81-tower")
    assert "easy to guess" in refusal("quokka-zx81-tower", ["Quokka-ZX81-tower"]).message
