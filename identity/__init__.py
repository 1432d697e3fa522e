"""Keys, pool chains and their rules. Local capture and recall need none of them."""
