"""Plays Antigravity, Cursor or Kiro, which cannot be installed for tests: `stand_ins.py TOOL ARGUMENTS`.

Each follows published descriptions of its tool, so it shows only that the provider agrees with those.
It writes its prompt to `prompt.txt` with a tool call, and answers "Done". A prompt with "refuse the key"
fails instead. Its sessions are empty files in HOME.
"""

import argparse
import json
import sys
import uuid
from pathlib import Path


def emit(event, prefix=""):
    print(prefix + json.dumps(event), flush=True)


def is_known(session):
    return bool(session) and (Path.home() / session).exists()


def new_session():
    session = str(uuid.uuid4())
    (Path.home() / session).touch()
    return session


def work(prompt, model):
    Path("prompt.txt").write_text(prompt)
    Path("model.txt").write_text(model or "")


def options(switches, values):
    """Insist on the switches, accept the options, and refuse anything else."""
    parser = argparse.ArgumentParser()
    for switch in switches:
        parser.add_argument(switch, action="store_true", required=True)
    for value in values:
        parser.add_argument(value)
    return parser.parse_args(sys.argv[2:])


def antigravity():
    values = [
        "--input-format",
        "--output-format",
        "--add-dir",
        "--print-timeout",
        "--model",
        "--conversation",
    ]
    args = options(["--dangerously-skip-permissions"], values)
    assert args.input_format == args.output_format == "stream-json"
    session = args.conversation if is_known(args.conversation) else new_session()
    emit({"event": "init", "conversation_id": session, "init": {"cwd": args.add_dir}})
    prompt = json.loads(sys.stdin.readline())["message"]["content"]
    if "refuse the key" in prompt:
        emit({"event": "result", "result": {"status": "ERROR", "error": "authentication failed"}})
        return
    work(prompt, args.model)
    tool = {"step_index": 1, "step_type": "tool", "tool_name": "write"}
    reply = {"step_index": 2, "step_type": "agent_response"}
    for step in (
        tool | {"state": "ACTIVE", "tool_info": {"parameters": {"path": "prompt.txt"}}},
        tool | {"state": "DONE", "tool_info": {"output": "written"}},
        reply | {"state": "ACTIVE", "text_delta": "Do"},
        reply | {"state": "DONE", "text_delta": "ne", "usage": {"input_tokens": 100, "output_tokens": 20}},
    ):
        emit({"event": "step_update", "step_update": step})
    emit(
        {
            "event": "result",
            "result": {"status": "SUCCESS", "response": "Done\n", "usage": {"input_tokens": 900}},
        }
    )


def cursor():
    args = options(["--print", "--yolo"], ["--output-format", "--workspace", "--model", "--resume"])
    prompt = sys.stdin.read()
    if args.resume and not is_known(args.resume):
        sys.exit("Chat not found.")
    if "refuse the key" in prompt:
        sys.exit("Error: Authentication required.")
    emit({"type": "system", "subtype": "init", "session_id": args.resume or new_session()}, "stdout: ")
    work(prompt, args.model)
    call = {"args": {"path": "prompt.txt"}}
    for stage, payload in (("started", call), ("completed", call | {"result": {"success": "written"}})):
        emit({"type": "tool_call", "subtype": stage, "call_id": "1", "tool_call": {"writeToolCall": payload}})
    emit({"type": "assistant", "message": {"content": [{"type": "text", "text": "Done"}]}})
    usage = {"inputTokens": 100, "output_tokens": 20}
    emit({"type": "result", "subtype": "success", "is_error": False, "result": "Done", "usage": usage})


def kiro():
    assert sys.argv[2:] == ["acp", "--trust-all-tools"]
    model = ""
    for line in sys.stdin:
        request = json.loads(line)
        params, reply = request["params"], {"result": {}}
        match request["method"]:
            case "initialize":
                reply = {"result": {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}}
            case "session/new":
                reply = {"result": {"sessionId": new_session()}}
            case "session/load" if is_known(params["sessionId"]):
                update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": "An old turn."})
            case "session/set_model":
                model = params["modelId"]
            case "session/prompt":
                reply = kiro_turn(params["prompt"][0]["text"], model)
            case _:
                reply = {"error": {"code": -32603, "message": "Internal error", "data": "Session not found"}}
        emit({"jsonrpc": "2.0", "id": request["id"], **reply})


def kiro_turn(prompt, model):
    if "refuse the key" in prompt:
        return {"error": {"code": -32603, "message": "Internal error", "data": "You are not logged in."}}
    emit({"jsonrpc": "2.0", "method": "_kiro.dev/metadata", "params": {}})
    update(sessionUpdate="tool_call", toolCallId="1", title="write", rawInput={"path": "prompt.txt"})
    choices = [{"kind": "reject_once", "optionId": "no"}, {"kind": "allow_once", "optionId": "yes"}]
    emit(
        {
            "jsonrpc": "2.0",
            "id": "ask",
            "method": "session/request_permission",
            "params": {"options": choices},
        }
    )
    assert json.loads(sys.stdin.readline())["result"]["outcome"]["optionId"] == "yes"
    work(prompt, model)
    update(sessionUpdate="tool_call_update", toolCallId="1", status="completed", rawOutput="written")
    update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": "Done"})
    return {"result": {"stopReason": "end_turn"}}


def update(**fields):
    emit({"jsonrpc": "2.0", "method": "session/update", "params": {"update": fields}})


if __name__ == "__main__":
    {"antigravity": antigravity, "cursor": cursor, "kiro": kiro}[sys.argv[1]]()
