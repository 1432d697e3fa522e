"""The background process that answers hooks and does the work they announce."""
