"""The append-only ledger of signed events, which is the only truth lorelog keeps."""
