"""The HTTP client that all forges share: conditional requests, pages, rate limits and errors."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import Any

import httpx

from taskyard.connector.forges import problems
from taskyard.core.errors import FailedPrecondition
from taskyard.core.text import headline

LOG_END_BYTES = 16_000
_CACHE_BYTES = 64 * 2**20
MOST_PAGES = 200
_USUAL_PAUSE = timedelta(minutes=1)
_LONGEST_PAUSE = timedelta(hours=1)
_BY_STATUS = {401: problems.BadToken, 403: problems.NoRights, 404: problems.Missing, 410: problems.Missing}


class Rejected(problems.Refused):
    """A refusal with its status, for the forge's own file to tell apart."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Redirected(problems.Moved):
    """A move with its new address, for a forge whose addresses do not show the new name."""

    def __init__(self, path: str, location: str) -> None:
        super().__init__(f"{path} has moved to {location}.")
        self.location = location


class _Cache:
    """Answers with an ETag, by their address. Those that were used longest ago make room."""

    def __init__(self) -> None:
        self._answers: OrderedDict[str, httpx.Response] = OrderedDict()
        self._bytes = 0

    def get(self, key: str) -> httpx.Response | None:
        return self._answers.get(key)

    def drop(self, key: str) -> None:
        if key in self._answers:
            self._bytes -= _weight(self._answers.pop(key))

    def put(self, key: str, response: httpx.Response) -> None:
        self.drop(key)
        self._answers[key] = response
        self._bytes += _weight(response)
        while self._bytes > _CACHE_BYTES:
            self.drop(next(iter(self._answers)))


class Api:
    """One forge's API, for one thread. It repeats no request: the next pass does, after looking again."""

    def __init__(self, http: httpx.Client, root: str, headers: Callable[[], Mapping[str, str]]) -> None:
        """`headers` gives the credentials. It is asked for each request, so a new token counts at once."""
        self.requests_left: int | None = None
        # The connector sets this to make sure that it still holds its lease.
        self.before_write: Callable[[], None] = lambda: None
        self._http, self._root, self._headers = http, root.rstrip("/"), headers
        self._cache = _Cache()
        self._after_answer: Callable[[httpx.Response], None] = lambda _: None
        self._clock_offset = timedelta()
        self._paused_until = datetime.min.replace(tzinfo=UTC)

    def signed_in_as(self, headers: Callable[[], Mapping[str, str]], on_refusal: Callable[[], None]) -> "Api":
        """This API with other credentials. `on_refusal` is called when the forge does not take them."""
        other = Api(self._http, self._root, headers)

        def note(response: httpx.Response) -> None:
            self.requests_left = other.requests_left
            if response.status_code == httpx.codes.UNAUTHORIZED:
                on_refusal()

        other._cache, other._after_answer = self._cache, note
        other.before_write = lambda: self.before_write()  # The connector may set this later.
        return other

    def now(self) -> datetime:
        """The time on the forge's clock, going by its last answer."""
        return datetime.now(UTC) + self._clock_offset

    def get(self, path: str, **query: Any) -> Any:
        """The JSON at a path. The forge is asked only whether it has changed, if it allows that."""
        return _json(self._get(self._url(path, query)))

    def pages(self, path: str, inside: str = "", **query: Any) -> list[Any]:
        """The items of all pages of a list. `inside` names their field, if each page is an object."""
        url = self._url(path, query)
        items: list[Any] = []
        for _ in range(MOST_PAGES):
            response = self._get(url)
            items += (_json(response)[inside] if inside else _json(response)) or []
            if not (following := response.links.get("next")):
                return items
            # Only the query is taken from the link, so that the token goes to no other address.
            url = url.copy_with(query=httpx.URL(following["url"]).query)
        raise problems.Refused(f"The list {path} has more than {MOST_PAGES} pages.")

    def send(self, method: str, path: str, body: object = None) -> Any:
        """Make a change, and return the JSON of the answer, if it has any."""
        self.before_write()
        response = self._request(method, self._url(path, {}), json=body)
        return _json(response) if response.content else None

    def text_end(self, path: str) -> str:
        """The end of a long text, such as a log. A redirect to another host is followed without the token."""
        end = b""
        with self._reaching():
            url, headers = self._url(path, {}), self._headers()
            with self._http.stream("GET", url, headers=headers, follow_redirects=True) as response:
                if not response.is_success:
                    response.read()
                    self._check(response)
                for chunk in response.iter_bytes():
                    end = (end + chunk)[-LOG_END_BYTES:]
        return end.decode(errors="replace")

    def log_end(self, path: str) -> str:
        """The end of a CI job's log; empty if it is gone or closed to the token. Work goes on without it."""
        try:
            return self.text_end(path)
        except (problems.Missing, problems.NoRights):
            return ""
        except FailedPrecondition as error:
            if error.reason != "HOST_NOT_ALLOWED":
                raise
            return "The log is on a host that the connector is not allowed to call."

    def _url(self, path: str, query: Mapping[str, Any]) -> httpx.URL:
        return httpx.URL(path if "://" in path else self._root + path, params=query or None)

    def _get(self, url: httpx.URL) -> httpx.Response:
        known = self._cache.get(key := str(url))
        response = self._request("GET", url, {"if-none-match": known.headers["etag"]} if known else {})
        if known and response.status_code == httpx.codes.NOT_MODIFIED:
            self._cache.put(key, known)
            return known
        self._cache.drop(key)
        if "etag" in response.headers and not _may_hide_a_page(response):
            self._cache.put(key, response)
        return response

    def _request(
        self, method: str, url: httpx.URL, headers: Mapping[str, str] | None = None, json: object = None
    ) -> httpx.Response:
        with self._reaching():
            response = self._http.request(
                method, url, headers={**self._headers(), **(headers or {})}, json=json
            )
        self._check(response)
        return response

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        if self.now() < self._paused_until:
            raise problems.RateLimited(self._paused_until)
        try:
            yield
        except (httpx.LocalProtocolError, UnicodeEncodeError):
            # The library's own message would repeat the token.
            raise problems.BadToken("The token has characters that no token has.") from None
        except httpx.HTTPError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise problems.Unreachable(f"{self._root} does not answer: {cause}.") from error

    def _check(self, response: httpx.Response) -> None:
        """Note the forge's clock and allowance, and raise the problem that the answer stands for, if any."""
        status, request = response.status_code, response.request
        with suppress(KeyError, ValueError, TypeError):
            self._clock_offset = parsedate_to_datetime(response.headers["date"]) - datetime.now(UTC)
        left = _number(response, "x-ratelimit-remaining", "ratelimit-remaining")
        self.requests_left = self.requests_left if left is None else left
        self._after_answer(response)
        if response.is_success or status == httpx.codes.NOT_MODIFIED:
            return
        said = _explanation(response)
        is_limit = left == 0 or "retry-after" in response.headers or "rate limit" in said.lower()
        if status == httpx.codes.TOO_MANY_REQUESTS or (status == httpx.codes.FORBIDDEN and is_limit):
            self._paused_until = self.now() + self._pause(response, left)
            raise problems.RateLimited(self._paused_until)
        message = f"The forge answered {request.method} {request.url.path} with {status}: {said}."
        if response.is_redirect:
            raise Redirected(request.url.path, response.headers.get("location", ""))
        if response.is_server_error:
            raise problems.Broken(message)
        raise _BY_STATUS[status](message) if status in _BY_STATUS else Rejected(message, status)

    def _pause(self, response: httpx.Response, left: int | None) -> timedelta:
        pause = _USUAL_PAUSE
        if (seconds := _number(response, "retry-after")) is not None:
            pause = timedelta(seconds=seconds)
        elif left == 0 and (reset := _number(response, "x-ratelimit-reset", "ratelimit-reset")):
            pause = timedelta(seconds=reset - self.now().timestamp())
        return min(max(pause, timedelta(seconds=1)), _LONGEST_PAUSE)


def _may_hide_a_page(response: httpx.Response) -> bool:
    """Whether this is a full last page, whose ETag stays the same when a page is added after it."""
    size = response.request.url.params.get("per_page")
    if not size or "next" in response.links:
        return False
    page = _json(response)
    lists = page.values() if isinstance(page, dict) else [page]
    return any(isinstance(items, list) and len(items) >= int(size) for items in lists)


def _weight(response: httpx.Response) -> int:
    return len(response.content) + 4096  # The headers and the request take room too.


def _number(response: httpx.Response, *names: str) -> int | None:
    values = (response.headers.get(name, "") for name in names)
    return next((int(value) for value in values if value.isdecimal() and len(value) <= 10), None)


def _json(response: httpx.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise problems.Unreachable(
            f"{response.request.url.path} is no forge's API: it is not JSON."
        ) from None


def _explanation(response: httpx.Response) -> str:
    said = ""
    with suppress(ValueError, AttributeError):
        body = response.json()
        said = " ".join(str(body[field]) for field in ("message", "error", "errors") if body.get(field))
    return headline(said, 300).rstrip(".") or response.reason_phrase
