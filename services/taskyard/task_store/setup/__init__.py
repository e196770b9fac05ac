"""What a team configures: workspaces, tokens, agents, repositories, and applying them from files."""
