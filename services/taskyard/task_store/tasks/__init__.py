"""Tasks: their life, what follows from their outcomes, their logs, their files and what they spend."""
