"""Checks whether lorelog is working, and says what to do if it is not."""
