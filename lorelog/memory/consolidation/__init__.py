"""Consolidation keeps memories few and current. Each change belongs to a run that can be undone."""
