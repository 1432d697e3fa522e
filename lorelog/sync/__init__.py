"""This device's identity, pairing and sync."""
