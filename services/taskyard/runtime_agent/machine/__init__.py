"""What all attempts of one runtime share: its data folder, and the environment that it gives to tools."""
