"""Working directories as shells really give them."""

import pytest


@pytest.mark.parametrize("spelling", ["/{}", "//{}", "{}/", "{}//", "{}/."])
def test_another_spelling_of_a_folder_is_the_same_project_under_the_same_rules(
    machine, hooks, spelling
):
    def frame():
        return hooks.send("SessionStart", source="startup", cwd=spelling.format(machine.project))

    machine("recall", "pin", machine.save("Staging listens on port 5433"))
    assert "5433" in frame()
    machine("project", "set", "off", "--path", "~/sh*")
    assert frame() == ""
