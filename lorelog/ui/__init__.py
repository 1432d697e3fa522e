"""The web interface: pages that the service renders, behind a sign-in."""
