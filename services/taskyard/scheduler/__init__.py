"""The scheduler: the public gRPC address, the runtimes' streams, every clock, and the verdicts."""
