"""Who may call, and what a team sets up: workspaces, tokens, agents and repositories."""
