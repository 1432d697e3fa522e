"""Device keys and their stores, codes, sealing, and the rules of a pool's chain."""
