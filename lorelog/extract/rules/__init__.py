"""The built-in distiller: memories from a session's steps, by rules and without a model."""
