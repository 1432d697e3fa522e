"""Exchanges over A2A and AG-UI, which an application forwards."""
