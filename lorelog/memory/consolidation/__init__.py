"""Keeping memory small and current. Every change belongs to a run, which can be undone."""
