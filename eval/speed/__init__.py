"""Times the product as users call it: commands as whole processes, tools through `memcore mcp`, pages over HTTP."""
