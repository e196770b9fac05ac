"""Reads and writes four model APIs: Anthropic Messages, OpenAI Responses and Chat Completions, and Gemini."""

import json
import time
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
Turn = tuple[str, str]  # (role, text); tool results have the role "tool"

TOKENS_IN, TOKENS_OUT = 100, 20  # of every reply
ERRORS = {  # status: (Anthropic type, OpenAI code, Google status)
    401: ("authentication_error", "invalid_api_key", "UNAUTHENTICATED"),
    429: ("rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED"),
    500: ("api_error", "server_error", "INTERNAL"),
}


@dataclass(frozen=True)
class Reply:
    """Text, or a call of a tool."""

    text: str = ""
    tool: str = ""
    args: Json | None = None


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"


def halves(text: str) -> tuple[str, str]:
    """Split text in two, so that clients see more than one delta."""
    return text[: len(text) // 2], text[len(text) // 2 :]


def read_turns(body: Json) -> list[Turn]:
    """Flatten the conversation of any of the four dialects."""
    items = body.get("messages") or body.get("input") or body.get("contents") or []
    if isinstance(items, str):
        return [("user", items)]
    turns: list[Turn] = []
    for item in items:
        role = item.get("role", "assistant")
        if item.get("type") == "function_call_output":
            turns.append(("tool", json.dumps(item.get("output"))))
            continue
        parts = item.get("content") or item.get("parts") or []
        for part in [{"text": parts}] if isinstance(parts, str) else parts:
            if part.get("type") == "tool_result" or "functionResponse" in part:
                turns.append(("tool", json.dumps(part)))
            elif "text" in part:
                turns.append((role, part["text"]))
    return turns


def read_tools(body: Json) -> dict[str, Json]:
    """Map each offered tool's name to its parameter schema. One in a namespace is `NAMESPACE/NAME`."""
    keys = ("input_schema", "parameters", "parametersJsonSchema")
    tools: dict[str, Json] = {}
    for entry in body.get("tools") or []:
        if entry.get("type") == "namespace":  # Codex offers each MCP server's tools so.
            tools |= {f"{entry['name']}/{name}": schema for name, schema in read_tools(entry).items()}
            continue
        for tool in entry.get("functionDeclarations") or [entry.get("function", entry)]:
            if "name" in tool:
                tools[tool["name"]] = next((tool[k] for k in keys if k in tool), {})
    return tools


# Each dialect returns the whole response, and the same as a stream of events.


def anthropic(reply: Reply, model: str) -> tuple[Json, list[Json]]:
    block: Json
    if reply.tool:
        block = {"type": "tool_use", "id": new_id("toolu"), "name": reply.tool, "input": reply.args}
        start = {**block, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": json.dumps(reply.args)}]
    else:
        block = {"type": "text", "text": reply.text}
        start = {**block, "text": ""}
        deltas = [{"type": "text_delta", "text": piece} for piece in halves(reply.text)]
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
    head = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": model}
    opening: Json = {**head, "content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 1}}
    return {**head, **stop, "content": [block], "usage": usage}, [
        {"type": "message_start", "message": opening},
        {"type": "content_block_start", "index": 0, "content_block": start},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(reply: Reply, model: str) -> tuple[Json, list[Json]]:
    item: Json = {"id": new_id("item"), "status": "completed"}
    at = {"item_id": item["id"], "output_index": 0}
    if reply.tool:
        arguments = json.dumps(reply.args)
        namespace, _, name = reply.tool.rpartition("/")
        item |= {"type": "function_call", "call_id": new_id("call"), "name": name, "arguments": arguments}
        item |= {"namespace": namespace} if namespace else {}
        start = {**item, "arguments": ""}
        deltas = [{"type": "response.function_call_arguments.delta", **at, "delta": arguments}]
    else:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [part]}
        start = {**item, "content": []}
        deltas = [
            {"type": "response.output_text.delta", **at, "content_index": 0, "delta": piece}
            for piece in halves(reply.text)
        ]
    usage = {"input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT}
    head = {"id": new_id("resp"), "object": "response", "created_at": int(time.time()), "model": model}
    whole = {**head, "status": "completed", "output": [item], "usage": usage}
    return whole, [
        {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": start},
        *deltas,
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]


def chat(reply: Reply, model: str) -> tuple[Json, list[Json]]:
    deltas: list[Json]
    if reply.tool:
        function = {"name": reply.tool, "arguments": json.dumps(reply.args)}
        call = {"index": 0, "id": new_id("call"), "type": "function", "function": function}
        message: Json = {"role": "assistant", "content": None, "tool_calls": [call]}
        deltas = [message]
    else:
        message = {"role": "assistant", "content": reply.text}
        deltas = [{"role": "assistant", "content": piece} for piece in halves(reply.text)]
    end = {"index": 0, "finish_reason": "tool_calls" if reply.tool else "stop"}
    usage = {
        "prompt_tokens": TOKENS_IN,
        "completion_tokens": TOKENS_OUT,
        "total_tokens": TOKENS_IN + TOKENS_OUT,
    }
    head = {
        "id": new_id("chatcmpl"),
        "object": "chat.completion.chunk",
        "created": int(time.time()),
        "model": model,
    }
    return {**head, "object": "chat.completion", "choices": [{**end, "message": message}], "usage": usage}, [
        *({**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas),
        {**head, "choices": [{**end, "delta": {}}], "usage": usage},
    ]


def gemini(reply: Reply, model: str) -> tuple[Json, list[Json]]:
    part = {"functionCall": {"name": reply.tool, "args": reply.args}} if reply.tool else {"text": reply.text}
    whole = {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": TOKENS_IN,
            "candidatesTokenCount": TOKENS_OUT,
            "totalTokenCount": TOKENS_IN + TOKENS_OUT,
        },
    }
    return whole, [whole]


Dialect = Callable[[Reply, str], tuple[Json, list[Json]]]
DIALECTS: dict[str, Dialect] = {
    "/messages": anthropic,
    "/responses": responses,
    "/chat/completions": chat,
    ":generateContent": gemini,
    ":streamGenerateContent": gemini,
}


def error_body(dialect: Dialect, status: int) -> Json:
    kind, code, google_status = ERRORS.get(status, ERRORS[500])
    message = f"stub error {status}"
    if dialect is gemini:
        return {"error": {"code": status, "message": message, "status": google_status}}
    if dialect is anthropic:
        return {"type": "error", "error": {"type": kind, "message": message}}
    return {"error": {"type": kind, "code": code, "message": message}}


def server_sent_events(dialect: Dialect, events: list[Json]) -> Iterator[str]:
    for event in events:
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f"{name}data: {json.dumps(event)}\n\n"
    if dialect is chat:
        yield "data: [DONE]\n\n"
