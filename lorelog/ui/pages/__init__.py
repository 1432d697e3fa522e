"""One module for each part of the site. A page parses a request, calls, and names a template."""
