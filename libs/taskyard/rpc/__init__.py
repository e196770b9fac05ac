"""What all services share: serving, channels, errors, settings and logging."""
