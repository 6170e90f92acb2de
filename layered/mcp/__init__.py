"""The MCP server, and its set-up in the agent CLIs."""
