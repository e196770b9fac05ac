"""The format of checkpoints. Runtimes write them, and so does the CLI when a person hands an issue back."""
