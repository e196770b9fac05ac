"""The store's half of the runtime stream: liveness, reports and dispatch."""
