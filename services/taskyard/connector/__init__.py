"""The connector: the one service that calls the outside world. It is a client of the public API."""
