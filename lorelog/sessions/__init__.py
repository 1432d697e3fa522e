"""Past sessions: finding, annotating, retelling and resuming them, here and on other machines."""
