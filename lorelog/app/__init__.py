"""The use cases, which join the packages below for the commands, the MCP server and the UI."""
