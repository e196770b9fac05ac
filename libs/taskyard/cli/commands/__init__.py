"""One module for each kind of record or job. `taskyard.cli.root` lists them."""
