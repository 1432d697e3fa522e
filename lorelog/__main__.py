"""`python -m lorelog`."""

from lorelog.cli.entry import main

main()
