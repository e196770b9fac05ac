"""The web console.

Pages are drawn here, from read-only calls, and fetched again whenever an event says that they are
stale. To change something, a page calls the Connect routes like any other client.
"""

from starlette.routing import Route

from taskyard.gateway.console import (
    assets,
    autopilots,
    board,
    changes,
    chats,
    comparing,
    dependencies,
    first_run,
    fleet,
    inbox,
    issues,
    records,
    session,
    settings,
    single_sign_on,
    tasks,
    today,
    usage,
    workflows,
)

ROUTES = [
    Route("/", today.show),
    Route("/start", first_run.show),
    Route("/board", board.show),
    Route("/new/issue", issues.new),
    Route("/issues/{issue}", issues.show),
    Route("/issues/{issue}/graph", dependencies.graph),
    Route("/issues/{issue}/changes", changes.of_issue),
    Route("/issues/{issue}/compare", comparing.show),
    Route("/issues/{issue}/changes.diff", changes.download),
    Route("/tasks", tasks.index),
    Route("/tasks/{task}", tasks.show),
    Route("/tasks/{task}/changes", changes.of_task),
    Route("/tasks/{task}/changes/lines", changes.lines),
    Route("/tasks/{task}/changes.diff", changes.download),
    Route("/workflows", workflows.index),
    Route("/workflows/{workflow}", workflows.edit),
    Route("/new/workflow", workflows.edit),
    Route("/export/workflow", workflows.export, methods=["POST"]),
    Route("/inbox", inbox.index),
    Route("/chats", chats.index),
    Route("/chats/{chat}", chats.show),
    Route("/autopilots", autopilots.index),
    Route("/autopilots/{autopilot}", autopilots.show),
    Route("/agents", fleet.agents),
    Route("/runtimes", fleet.runtimes),
    Route("/usage", usage.show),
    Route("/settings", settings.workspace),
    Route("/settings/{tab}", settings.records),
    Route("/forms/{kind}", records.dialog),
    Route("/workspaces", session.workspaces),
    Route("/login", session.form),
    Route("/login", session.sign_in, methods=["POST"]),
    Route("/login/provider", single_sign_on.begin),
    Route(single_sign_on.CALLBACK_PATH, single_sign_on.finish),
    Route("/login/terminal", session.terminal),
    Route("/logout", session.sign_out, methods=["POST"]),
    Route("/static/{version}/{name:path}", assets.serve),
]
