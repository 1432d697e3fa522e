import pytest

from tests.support.machine import Machine


@pytest.fixture
def quick_machine(quick_folder):
    machine = Machine(quick_folder / "home")
    yield machine
    machine.stop()
