"""The use cases. Front doors call these, and these join the packages below."""
