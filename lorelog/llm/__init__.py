"""The language models that a user can choose, and the scheduler that admits calls to them."""
