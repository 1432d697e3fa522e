"""Whether lorelog is working, and what to do if it is not."""
