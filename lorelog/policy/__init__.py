"""Projects, their privacy rules, and the gate that says what may be recorded or sent."""
