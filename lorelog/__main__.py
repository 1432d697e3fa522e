"""`python -m lorelog`."""

from lorelog.cli.main import main

main()
