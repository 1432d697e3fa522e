"""Finds secrets in text and replaces them, before anything is signed."""
