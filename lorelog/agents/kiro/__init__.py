"""Reads Kiro CLI's sessions, and installs lorelog into its settings."""
