"""Edits other programs' settings files in place, and leaves the rest of each file as it was."""
