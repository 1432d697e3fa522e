"""Feeds each of our parsers with damaged copies of real samples."""
