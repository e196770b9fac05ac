"""Reads any kind of record by its word, and draws the dialog that creates or edits one."""

from collections.abc import Iterable
from typing import Any

from google.protobuf.json_format import ParseDict
from starlette.requests import Request
from starlette.responses import Response

from taskyard.core.errors import NotFound
from taskyard.gateway.console.forms import FORMS
from taskyard.gateway.console.forms.model import Form
from taskyard.gateway.console.page import draw
from taskyard.gateway.upstream import Api
from taskyard.rpc.concurrency import together
from taskyard.rpc.methods import public_methods

_REQUESTS = {method.name: method.request for method in public_methods()}
_FROM_THE_QUERY = ("name", "person", "provider")
_IRREGULAR_PLURALS = {"person": "People", "repository": "Repositories"}


def list_request(kind: str, **fields: Any) -> Any:
    """The request that lists the records of a kind, such as `agent`."""
    return _REQUESTS[f"List{_IRREGULAR_PLURALS.get(kind, f'{kind.capitalize()}s')}"](**fields)


async def names_for(api: Api, forms: Iterable[Form]) -> dict[str, list[str]]:
    """For each kind of record that the forms let one choose, the names to choose from."""
    kinds = sorted({field.names for form in forms for field in form.all_fields() if field.names})
    lists = await together(*(api.all(list_request(kind)) for kind in kinds))
    return {
        kind: [record.name for record in records if not getattr(record, "disabled", False)]
        for kind, records in zip(kinds, lists, strict=True)
    }


async def dialog(request: Request) -> Response:
    """The dialog for the stored record that `?id=` names, or for a new one, which the query may fill in."""
    api, kind, query = Api(request), request.path_params["kind"], request.query_params
    if kind not in FORMS:
        raise NotFound("There is no form for that kind of record.", "NO_SUCH_ROUTE")
    form = FORMS[kind]
    names = await names_for(api, [form])
    if "id" in query:
        record = getattr(await api.call(_REQUESTS[f"Get{kind.capitalize()}"](**{kind: query["id"]})), kind)
    else:
        given = {key: query[key] for key in _FROM_THE_QUERY if key in query}
        record = ParseDict(form.initial(names) | given, form.record(), ignore_unknown_fields=True)
    return draw(request, "record-form.html", form=form, names=names, record=record)
