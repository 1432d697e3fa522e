"""Memories as Markdown pages, and a person's edits to them as corrections."""
