"""The runtime-agent: runs coding tools on one machine."""
