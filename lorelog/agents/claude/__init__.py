"""Reads Claude Code's transcripts, and installs lorelog into its settings."""
