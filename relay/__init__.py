"""The sync server and its client. Local capture and recall need neither."""
