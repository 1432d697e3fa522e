"""Destroys records for good, in the ledger and in every file made from it."""
