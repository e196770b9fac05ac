"""The API over HTTP: Connect calls, watches, attachments, two short routes, and webhooks."""

from starlette.routing import Route

from taskyard.gateway.api import attachments, connect, forges, shortcuts, watches, webhooks

ROUTES = [
    Route("/taskyard.v1.{service}/{method}", connect.call, methods=["POST"]),
    Route("/api/events", watches.events),
    Route("/api/tasks/{task}/log", watches.task_log),
    Route("/api/attachments", attachments.upload, methods=["POST"]),
    Route("/api/attachments/{attachment}", attachments.download),
    Route("/api/issues/{issue}/rerun", shortcuts.rerun, methods=["POST"]),
    Route("/api/workspaces/{workspace}/issues/{issue}/resume", shortcuts.resume, methods=["POST"]),
    Route("/hooks/forges/{forge}", forges.deliver, methods=["POST"]),
    Route("/hooks/{secret}", webhooks.deliver, methods=["POST"]),
]
