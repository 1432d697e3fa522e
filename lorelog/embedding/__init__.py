"""Turns text into vectors, with a model on this device or a server that the user chose."""
