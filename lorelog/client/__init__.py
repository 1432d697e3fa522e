"""Talks to the background service over its socket, and starts it."""
