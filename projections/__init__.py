"""Read models that are computed from the ledger, and can be deleted and computed again."""
