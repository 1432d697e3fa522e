"""The service's background threads. `runner.py` runs and restarts each of them."""
