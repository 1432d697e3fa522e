"""Reading transcripts into the ledger."""
