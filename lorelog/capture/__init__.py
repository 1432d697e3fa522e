"""Reads agents' transcripts into the ledger."""
