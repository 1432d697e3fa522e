"""The relay: it keeps chains and sealed payloads, and can open none of them."""
