"""Reads Codex's rollouts, and installs lorelog into its settings."""
