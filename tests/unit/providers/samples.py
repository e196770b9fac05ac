"""For each reader, the least that makes a good run: a tool call, the answer "Done", and 20 output tokens."""

TEXT = [{"type": "text", "text": "Done"}]
TOKENS = {"input_tokens": 100, "output_tokens": 20}
PI_TOKENS = {"input": 70, "cacheRead": 30, "output": 20, "cost": {"total": 0.1}}


def _acp(kind, /, **fields):
    return {"method": "session/update", "params": {"update": {"sessionUpdate": kind, **fields}}}


def _claude(role, block):
    return {"type": role, "message": {"id": "m1", "role": role, "content": [block]}}


def _antigravity(index, kind, **fields):
    return {"event": "step_update", "step_update": {"step_index": index, "step_type": kind, **fields}}


def _codex(method, **params):
    return {"method": method, "params": {"threadId": "s", **params}}


def _pi_reply(request_id, **data):
    return {"type": "response", "id": request_id, "success": True, "data": data}


RUNS = {
    "acp": [
        _acp("agent_thought_chunk", content=TEXT[0]),
        _acp("tool_call", toolCallId="c", title="ls", kind="execute", status="pending"),
        _acp("tool_call_update", toolCallId="c", status="completed", content=[{"content": TEXT[0]}]),
        _acp("usage_update", cost={"currency": "USD", "amount": 0.1}),
        _acp("agent_message_chunk", content=TEXT[0]),
    ],
    "antigravity": [
        {"event": "init", "conversation_id": "s"},
        _antigravity(1, "tool", state="DONE", tool_name="ls", tool_info={"parameters": {}, "output": "a"}),
        _antigravity(2, "agent_response", state="DONE", text_delta="Done", usage=TOKENS),
        {"event": "result", "result": {"status": "SUCCESS", "response": "Done"}},
    ],
    "claude": [
        {"type": "system", "subtype": "init", "session_id": "s"},
        {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1}},
        _claude("assistant", {"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "ls"}}),
        _claude("user", {"type": "tool_result", "tool_use_id": "c", "content": TEXT}),
        {
            "type": "stream_event",
            "event": {"type": "message_start", "message": {"id": "m2", "usage": TOKENS}},
        },
        {"type": "stream_event", "event": {"type": "content_block_delta", "delta": {"text": "Done"}}},
        {"type": "result", "is_error": False, "result": "Done", "usage": TOKENS, "total_cost_usd": 0.1},
    ],
    "codex": [
        {"type": "thread.started", "thread_id": "s"},
        {"type": "error", "message": "Only a warning."},
        {"type": "item.completed", "item": {"id": "c", "type": "command_execution", "command": "ls"}},
        {"type": "item.completed", "item": {"type": "agent_message", "text": "Done"}},
        {"type": "turn.completed", "usage": TOKENS},
    ],
    "command": [
        {"type": "session", "session_id": "s"},
        {"type": "usage", "cost_usd": 0.1, **TOKENS},
        {"type": "error", "text": "Only a warning.", "cause": "quota", "reset_seconds": 1},
        {"type": "result", "text": "Done"},
    ],
    "copilot": [
        {"type": "user.message"},
        {"type": "session.error", "data": {"message": "It recovers from this.", "statusCode": 500}},
        {"type": "tool.execution_start", "data": {"toolCallId": "c", "toolName": "bash", "arguments": {}}},
        {"type": "tool.execution_complete", "data": {"toolCallId": "c", "result": {"content": "a"}}},
        {"type": "assistant.message", "data": {"messageId": "m", "content": "Done"}},
        {"type": "result", "exitCode": 0},
    ],
    "cursor": [
        {"type": "system", "subtype": "init", "session_id": "s"},
        {"type": "tool_call", "subtype": "completed", "tool_call": {"lsToolCall": {"result": {"error": {}}}}},
        {"type": "assistant", "message": {"content": TEXT}},
        {"type": "result", "subtype": "success", "result": "Done", "usage": TOKENS},
    ],
    "openclaw": [{"payloads": TEXT, "meta": {"agentMeta": {"usage": PI_TOKENS}, "aborted": False}}],
    "opencode": [
        {
            "type": "tool_use",
            "sessionID": "s",
            "part": {"callID": "c", "tool": "bash", "state": {"output": "a"}},
        },
        {"type": "step_finish", "part": {"reason": "tool-calls"}},
        {"type": "text", "part": {"text": "Done"}},
        {"type": "step_finish", "part": {"reason": "stop", "tokens": {"output": 20}, "cost": 0.1}},
    ],
    "pi": [
        {"type": "session", "id": "s"},
        {"type": "message_end", "message": {"role": "assistant", "stopReason": "toolUse"}},
        {"type": "tool_execution_end", "toolCallId": "c", "result": {"content": TEXT}},
        {"type": "message_update", "assistantMessageEvent": {"type": "text_delta", "delta": "Done"}},
        {
            "type": "message_end",
            "message": {"role": "assistant", "stopReason": "stop", "content": TEXT, "usage": PI_TOKENS},
        },
    ],
}

# These are the runs of the tools that are also written to while they work.
RUNS["claude dialogue"] = [
    {"type": "command_lifecycle", "command_uuid": "m"},
    {"type": "user", "isReplay": True, "message": {"role": "user", "content": "Do the work."}},
    *RUNS["claude"],
]
RUNS["codex dialogue"] = [
    {"id": "initialize", "result": {}},
    {"id": "thread", "result": {"thread": {"id": "s"}}},
    _codex("turn/started", turn={"id": "t"}),
    {"id": "m", "error": {"message": "A refused message fails nothing."}},
    {"id": 1, **_codex("item/tool/requestUserInput")},
    _codex("error", error={"message": "It recovers from this."}),
    _codex("item/completed", item={"type": "userMessage", "content": TEXT}),
    _codex("item/completed", item={"type": "reasoning", "summary": ["Hm."]}),
    _codex("item/completed", item={"id": "c", "type": "commandExecution", "command": "ls"}),
    _codex("turn/completed", threadId="a subagent's", turn={"status": "completed"}),
    _codex("item/completed", item={"type": "agentMessage", "text": "Done"}),
    _codex("turn/completed", turn={"status": "completed"}),
]
RUNS["pi dialogue"] = [
    _pi_reply("session", sessionId="s"),
    {"type": "agent_start"},
    {"type": "extension_ui_request", "id": "q"},
    {"type": "message_end", "message": {"role": "user", "content": TEXT}},
    _pi_reply("at rest", isStreaming=True),
    *RUNS["pi"][1:],
]

# Each tells of one request: 70 new and 30 cached tokens in, and 20 out.
LEDGER_RECORDS = {
    "codex": {
        "payload": {
            "info": {
                "total_token_usage": {"total_tokens": 500},
                "last_token_usage": TOKENS | {"cached_input_tokens": 30},
            }
        }
    },
    "copilot": {
        "type": "session.usage_record",
        "id": "r",
        "data": {"usage": {"inputTokens": 100, "cacheReadTokens": 30, "outputTokens": 20}},
    },
    "gemini": {"id": "r", "tokens": {"input": 100, "cached": 30, "output": 15, "thoughts": 5}},
    "kimi": {
        "type": "usage.record",
        "time": 1,
        "usage": {"inputOther": 70, "inputCacheRead": 30, "output": 20},
    },
    "openclaw": {"id": "r", "message": {"role": "assistant", "content": TEXT, "usage": PI_TOKENS}},
}
