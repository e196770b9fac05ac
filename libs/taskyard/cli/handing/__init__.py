"""Taking an issue over in the user's own clone, and handing it back. Nothing of the user's is overwritten."""
