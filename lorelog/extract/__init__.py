"""Distilling captured sessions into memories."""
