"""The server behind `taskyard mcp`. Its tools are thin calls of the SDK, so the store decides every right."""
