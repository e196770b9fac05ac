"""Benchmarks: `make bench ARGS=--help`. `docs/performance.md` has the figures."""
