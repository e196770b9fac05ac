"""Tasks: their life, their logs, their checkpoints and what they spend."""
