"""Reads OpenCode's sessions, and installs lorelog's plugin for it."""
