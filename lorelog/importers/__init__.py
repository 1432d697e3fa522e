"""Reads what other memory tools, and people, have written. No source is ever changed."""
