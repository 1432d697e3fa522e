"""Removes lorelog from a machine: its hooks, its service units and its files."""
