"""The command line. Each command parses, calls one part of lorelog and renders the answer."""
