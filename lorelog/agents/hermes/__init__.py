"""Reads Hermes's sessions."""
