"""Finding memories and sessions, and choosing what an agent is told."""
