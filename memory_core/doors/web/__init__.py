"""The web door: the diary, the REST API and MCP over HTTP."""
