"""Knows each coding agent's transcript format, hook format and settings files."""
