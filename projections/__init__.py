"""Read models over the ledger. Any of them can be deleted and replayed."""
