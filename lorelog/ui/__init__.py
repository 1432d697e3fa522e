"""The browser's front door: pages that the service renders, behind a sign-in."""
