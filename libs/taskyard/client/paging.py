"""Iterating over a list that the server returns in pages."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from google.protobuf.message import Message

Request = TypeVar("Request", bound=Message)


def pages(method: Callable[[Request], Any], request: Request) -> Iterator[Any]:
    """Each answer of a paged RPC, fetched when it is needed."""
    following: Any = copy.copy(request)
    while True:
        yield (page := method(following))
        if not page.next_page_token:
            return
        following.page_token = page.next_page_token


def paged(method: Callable[[Request], Any], request: Request) -> Iterator[Any]:
    """Each record of a paged list: `paged(client.tasks.ListTasks, ListTasksRequest())`."""
    for page in pages(method, request):
        yield from getattr(page, page.DESCRIPTOR.fields[0].name)
