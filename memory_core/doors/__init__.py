"""The command line, MCP, the web and hooks. Each parses, calls one use case and renders."""
