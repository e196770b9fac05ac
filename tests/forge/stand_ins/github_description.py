"""GitHub's published descriptions of its API, as the judge of requests and replies."""

import json
import subprocess
from functools import cache, cached_property, reduce
from pathlib import Path

import graphql
from jsonschema.exceptions import best_match
from openapi_schema_validator import OAS30Validator, oas30_format_checker

# GitHub's guides say that any request may get these, and most operations do not repeat that.
_ANYWHERE = {301, 401, 403, 404}
_BLANKS = {"integer": 0, "number": 0, "boolean": False, "array": [], "string": ""}
_BLANK_FORMATS = {"date-time": "2020-01-01T00:00:00Z", "uri": "https://example.invalid/"}


class Violation(AssertionError):
    """A request or a reply is not as GitHub describes it."""


@cache
def octokit():
    """The folder of GitHub's packages."""
    return Path(subprocess.check_output([Path(__file__).parent.with_name("octokit")], text=True).strip())


class Description:
    def __init__(self):
        file = octokit() / "openapi/generated/api.github.com.json"
        self._document = json.loads(file.read_bytes(), object_hook=_admit_null)
        self._validator = OAS30Validator(self._document, format_checker=oas30_format_checker)

    def check_request(self, method, template, at, query, body, *, by_installation=False):
        """Refuse what the schemas refuse, and also any parameter or field that they do not name."""
        operation, name = self._operation(method, template), f"{method} {template}"
        if by_installation and not operation["x-github"]["enabledForGitHubApps"]:
            raise Violation(f"{name} is not open to apps")
        described = {
            (each["in"], each["name"]): each for each in map(self._resolve, operation.get("parameters", ()))
        }
        for place, values in (("path", at), ("query", query)):
            for key, value in values.items():
                if (place, key) not in described:
                    raise Violation(f"{name} has no parameter {key}")
                schema = self._resolve(described[place, key]["schema"])
                is_number = schema.get("type") == "integer" and value.isdecimal()
                self._validate(schema, int(value) if is_number else value, f"{name}, {key}")
        if body is not None or operation.get("requestBody", {}).get("required"):
            schema = _json_schema(operation["requestBody"])
            self._validate(schema, body, name)
            self._complete(schema, body)

    def reply(self, method, template, status, body):
        """A checked reply. Required fields that `body` leaves out are filled with blanks."""
        responses, name = self._operation(method, template)["responses"], f"{status} to {method} {template}"
        if str(status) in responses:
            schema = _json_schema(self._resolve(responses[str(status)]))
        elif status in _ANYWHERE:
            schema = self._document["components"]["schemas"]["basic-error"]
        else:
            raise Violation(f"{name} is not described")
        if schema:
            self._validate(schema, body := self._complete(schema, body), name)
        return body

    def graphql(self, request, root):
        """The answer to a query, which GitHub's schema checks along with the data from `root`."""
        result = graphql.graphql_sync(
            self._graphql, request["query"], root, variable_values=request["variables"]
        )
        if result.errors:
            raise Violation(result.errors[0].message)
        return result.formatted

    @cached_property
    def _graphql(self):
        return graphql.build_schema(
            (octokit() / "graphql-schema/schema.graphql").read_text(), assume_valid=True
        )

    def _operation(self, method, template):
        if not (operation := self._document["paths"].get(template, {}).get(method.lower())):
            raise Violation(f"{method} {template} is not described")
        return operation

    def _validate(self, schema, value, name):
        if error := best_match(self._validator.evolve(schema=schema).iter_errors(value)):
            raise Violation(f"{name}, {error.json_path}: {error.message[-300:]}")

    def _resolve(self, node):
        while "$ref" in node:
            node = reduce(dict.get, node["$ref"].split("/")[1:], self._document)
        if "allOf" in node:
            parts = [self._resolve(part) for part in node["allOf"]]
            properties = {key: value for part in parts for key, value in part.get("properties", {}).items()}
            required = [key for part in parts for key in part.get("required", ())]
            return {"type": "object", "properties": properties, "required": required}
        return node

    def _complete(self, schema, value):
        schema = self._resolve(schema)
        if not isinstance(value, dict | list):
            return value
        for option in schema.get("oneOf") or schema.get("anyOf") or ():
            try:
                self._validate(option, whole := self._complete(option, value), "")
            except Violation:
                continue
            return whole
        if isinstance(value, list):
            return [self._complete(schema.get("items", {}), item) for item in value]
        properties = schema.get("properties", {})
        if unknown := not schema.get("additionalProperties") and value.keys() - properties.keys():
            raise Violation(f"{schema.get('title', 'the object')} has no field {min(unknown)}")
        blanks = {key: self._blank(properties[key]) for key in schema.get("required", ()) if key not in value}
        return blanks | {key: self._complete(properties.get(key, {}), each) for key, each in value.items()}

    def _blank(self, schema):
        schema = self._resolve(schema)
        if options := schema.get("oneOf") or schema.get("anyOf"):
            return self._blank(options[0])
        if schema.get("nullable"):
            return None
        if "enum" in schema:
            return schema["enum"][0]
        if schema.get("type", "object") == "object":
            return self._complete(schema, {})
        return _BLANK_FORMATS.get(schema.get("format"), _BLANKS[schema["type"]])


def _admit_null(node):
    """GitHub marks an enum as `nullable` without listing null in it, which a strict reader would refuse."""
    if node.get("nullable") is True and isinstance(node.get("enum"), list):
        node["enum"].append(None)
    return node


def _json_schema(message):
    return message.get("content", {}).get("application/json", {}).get("schema")


description = cache(Description)
