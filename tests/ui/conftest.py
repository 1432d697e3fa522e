import pytest

from tests.support.site import Caller, Tab, chromium, sign_in_link


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser, machine):
    tab = Tab(browser, machine)
    yield tab
    tab.close()
    assert tab.complaints == []


@pytest.fixture
def caller(machine):
    return Caller(sign_in_link(machine)).sign_in()
