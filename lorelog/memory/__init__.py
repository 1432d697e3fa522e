"""Changing what is remembered: save, correct, retract, import, export and erase."""
