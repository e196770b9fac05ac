"""What an attempt tells the scheduler: masked, and kept on disk until the store has committed it."""
