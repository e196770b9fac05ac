"""Who may call, and what a team sets up: workspaces, people, tokens, sessions, agents and repositories."""
