"""Taking lorelog off a machine: its hold on agents and the service manager, and its files."""
