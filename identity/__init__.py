"""The place for device keys and pool rosters. Local capture and recall need neither."""
