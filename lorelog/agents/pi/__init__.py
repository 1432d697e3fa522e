"""Reads pi's sessions, and installs lorelog's extension for it."""
