"""The gateway: HTTP/JSON, webhooks and the web console."""
