"""Retention: old captures lose their bodies, and the disk gets the space back."""
