"""The models that a user can choose. Each answers one request, and keeps no state."""
