"""Shell commands and their output: parsing them, and finding whether and why they failed."""
