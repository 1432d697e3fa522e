"""Installs lorelog into an agent's settings, and removes it again without a trace."""
