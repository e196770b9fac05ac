"""Autopilots: schedules, webhooks and their firings."""
