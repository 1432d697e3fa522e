import re

import pytest

from tests.manual import reference
from tests.manual.pages import PAGES, ROOT, prose_of


def test_the_references_are_current():
    for path, text in reference.pages().items():
        assert path.read_text("utf-8") == text, "`make reference` writes it"


def test_every_setting_has_a_meaning():
    assert re.findall(r"^\| (`\S+`) .*\|  \|$", reference.settings_page(), re.MULTILINE) == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub("`[^`\n]*`", "", prose_of(page))):
        file, _, anchor = target.partition("#")
        yield (page.parent / file).resolve() if file else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_named_files_exist(page):
    for file, anchor in links_of(page):
        assert file.exists() and (not anchor or anchor in anchors_of(file)), f"{file}#{anchor}"
    for name in re.findall(r"`([\w/]+/\w+\.py)`", prose_of(page)):
        assert (ROOT / name).exists() or (ROOT / "lorelog" / name).exists(), name


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {file for file, _ in links_of(ROOT / "README.md")} == {ROOT / "README.md"}
