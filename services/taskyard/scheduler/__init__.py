"""The scheduler: the public gRPC address, the runtimes' streams and every clock."""
