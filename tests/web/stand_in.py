"""An agent that streams its words and calls tools, which the `command` provider cannot show."""

import sys
import textwrap

# It writes the events of Pi, whose are the simplest.
_VERBS = """
def event(kind, **fields):
    say(json.dumps({"type": kind, **fields}))

def stream(text):
    event("message_update", assistantMessageEvent={"type": "text_delta", "delta": text})

def use(tool, output, **arguments):
    event("tool_execution_start", toolCallId=output, toolName=tool, args=arguments)
    event("tool_execution_end", toolCallId=output, result={"content": output})

def finish(answer):
    content = [{"type": "text", "text": answer}]
    event("message_end", message={"role": "assistant", "stopReason": "stop", "content": content})
"""

# An agent without a command of its own gets Pi's RPC mode, in which each prompt here runs the script.
_RPC_MODE = """
import json, subprocess, sys
if "--version" in sys.argv:
    print("1.0.0")
    sys.exit()
for order in map(json.loads, sys.stdin):
    if order["type"] == "prompt":
        print(json.dumps({"type": "agent_start"}), flush=True)
        subprocess.run(command, input=order["message"], text=True, check=True)
        answer = {"type": "agent_end"}
    else:
        answer = {"type": "response", "id": order["id"], "success": True, "data": {"sessionId": "one"}}
    print(json.dumps(answer), flush=True)
"""


def streaming_agent(workspace, name, source):
    script = workspace.script(name, _VERBS + textwrap.dedent(source))
    workspace.create_agent(name, provider="pi", command=script.command)
    return script


def install_tool(workspace, source):
    """Put a stand-in for Pi on the PATH of the workspace's runtimes, so that they find a coding tool."""
    command = workspace.script("pi", _VERBS + textwrap.dedent(source)).command
    program = workspace.programs / "pi"
    program.write_text(f"#!{sys.executable}\ncommand = {command!r}\n{_RPC_MODE}")
    program.chmod(0o755)
