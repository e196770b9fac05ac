"""Stand-ins for the forges that cannot be run here: GitHub and GitLab, in memory and on loopback."""
