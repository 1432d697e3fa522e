"""Git checkouts, remotes, branches and ignored files."""
