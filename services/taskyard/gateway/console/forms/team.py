"""The forms of people, tokens and notifiers."""

from taskyard.gateway.console.forms.model import Field, Form, Section, name
from taskyard.v1.notifier_pb2 import Notifier
from taskyard.v1.person_pb2 import Person
from taskyard.v1.token_pb2 import Token

_ROLES = {"ROLE_MEMBER": "Member", "ROLE_ADMIN": "Admin", "ROLE_VIEWER": "Viewer"}
_TOKEN_KINDS = {
    "TOKEN_KIND_MEMBER": "Member: reads and changes",
    "TOKEN_KIND_VIEWER": "Viewer: only reads",
    "TOKEN_KIND_RUNTIME": "Runtime: connects machines",
    "TOKEN_KIND_ADMIN": "Admin: also manages people",
    "TOKEN_KIND_INTEGRATION": "Integration: for the connector",
    "TOKEN_KIND_SIGN_IN": "Sign-in: for a gateway",
    "TOKEN_KIND_OPERATOR": "Operator: every workspace",
}

PERSON = Form(
    Person,
    (
        name("ada"),
        Field("role", "Role", choices=_ROLES, default=lambda person: "ROLE_MEMBER"),
        Field("email", "Email", hint="Single sign-on finds them by it.", wide=True),
        Field("accounts", "Accounts on forges", "github=ada", "Each line has a forge and their login there."),
        Field("disabled", "Disabled: their tokens and sessions end at once"),
    ),
)

TOKEN = Form(
    Token,
    (
        Field("name", "Name", "What it is for", fixed=True),
        Field("kind", "Kind", choices=_TOKEN_KINDS, fixed=True),
        Field("person", "Belongs to", "Nobody, or you unless you are an admin", names="person", fixed=True),
        Field("expire_time", "Expires", hint="In your time zone. Never, if empty."),
    ),
    initial=lambda names: {"kind": "TOKEN_KIND_MEMBER"},
    reveals={
        "heading": "Your new token",
        "note": "Copy it now: it is never shown again.",
        "values": {"Token": "{token.secret}"},
    },
)

NOTIFIER = Form(
    Notifier,
    (
        name("team-chat"),
        Field("person", "Tells of what is for", "Anyone", names="person"),
        Field(
            "url_secret",
            "URL's secret",
            "SLACK_URL",
            "The name of the connector's secret that holds an Apprise URL, never the URL itself.",
            required=True,
            wide=True,
        ),
        Field("events", "Events", "Every inbox item", "One on each line: question, issue.completed, task.*"),
    ),
    (
        Section(
            "One digest a day",
            (Field("digest", "Time of day", "09:00"), Field("timezone", "Time zone", "UTC")),
        ),
        Section(
            "As a signed webhook",
            (Field("signing_secret", "Signing key's secret", "WEBHOOK_KEY", wide=True),),
            "The URL's secret then holds the webhook's address.",
        ),
    ),
)

FORMS = (PERSON, TOKEN, NOTIFIER)
