"""Reads the generic transcript format, for conversations from any other program."""
