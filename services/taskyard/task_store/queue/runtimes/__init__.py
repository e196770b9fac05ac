"""The store's half of the runtime stream: hellos, heartbeats, reports and verdicts."""
