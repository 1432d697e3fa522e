"""Projects, and the rules that say what may be recorded, synced or sent from each."""
