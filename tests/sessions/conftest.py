import pytest

from tests.support.transcripts import Claude, fix_the_tests


@pytest.fixture
def recorded(machine):
    """The transcript of a session that has been read."""
    transcript = fix_the_tests(Claude(machine))
    machine.read(transcript)
    return transcript
