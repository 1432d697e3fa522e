"""What pages say about counts and states must be what agents get."""

from playwright.sync_api import expect


def test_a_rewrite_is_not_a_memory_made(machine, tab):
    for number in range(2):
        machine("recall", "edit", machine.save(f"Fact {number}"), "--body", "With a reason.")
    figures = tab.open("/insights").page.locator(".figures div")
    expect(figures.filter(has_text="Memories made").locator("dd")).to_have_text("2")
