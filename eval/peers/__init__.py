"""Memory Core beside other memory servers, in one run."""
