"""What the tools really say when they fail, and the cause that Taskyard must read from it.

The messages come from Claude Code's error reference, Codex's source, the text of the tested releases and,
for Antigravity and Kiro, their users' public bug reports.
"""

import pytest

from taskyard.core import enums
from taskyard.runtime_agent.providers.failures import failure
from taskyard.v1.task_pb2 import FailureCause
from tests.unit.providers.test_readers import read

COMPACTION = "Prompt is too long · automatic compaction failed: "
REFRESH = "Your access token could not be refreshed because your refresh token "

MESSAGES = {
    ("claude", "quota"): [
        'API Error: 400 {"type":"invalid_request_error","message":"You\'re out of extra usage."}',
        "You're out of usage credits. Run /usage-credits to keep using Opus",
        "You've hit your weekly limit · resets Mon 12:00am",
        "You've hit your monthly spend limit",
        "Usage credits required for 1M context",
        "API Error: Server is temporarily limiting requests",
        "API Error: Request rejected (429)",
        "Credit balance is too low",
        COMPACTION + "You've hit your weekly limit",
    ],
    ("claude", "auth"): [
        "Not logged in · Please run /login",
        "Invalid API key",
        "Invalid auth token · Fix external auth token",
        "Your apiKeyHelper script is failing",
        "API Error: 400 This organization has been disabled.",
        "Your organization has disabled Claude subscription access for Claude Code",
        "Your account is on hold and can't use Claude Code.",
        "OAuth token has expired",
        "Claude.ai login expired",
        "Could not load the default credentials",
        "Failed to acquire Google OAuth credentials.",
        COMPACTION + "Not logged in · Please run /login",
        "Error during compaction: API Error: 401 Invalid authentication credentials",
    ],
    ("claude", "provider"): [
        "API Error: Connection lost mid-response. The response above may be incomplete.",
        "API Error: Connection closed mid-response",
        "API Error: Your computer went to sleep mid-response",
        "API Error: The response stopped arriving",
        "API Error: Response stalled mid-stream",
        "API Error: No response from API",
        "API Error: Repeated 529 Overloaded errors",
        "API returned an empty or malformed response",
        "Can't reach the API server",
        "No internet route",
        "Couldn't connect through your proxy",
        "Socket is closed",
        "SSL certificate verification failed",
        COMPACTION + "API Error: 500 Internal server error",
    ],
    ("claude", "context"): [
        "Prompt is too long",
        "Input is too long for requested model",
        "Context limit reached · /compact or /clear to continue",
        "Error during compaction: Conversation too long",
        "Request too large for the API's 32MB request limit",
        COMPACTION + "no assistant message in summarization response",
        COMPACTION + "API Error: 400 Bad request",
    ],
    ("claude", "invalid_request"): [
        "Opus can't help with this. Start a new session to continue",
        "Claude Code is unable to respond to this request, which appears to violate our Usage Policy",
        "This model's safeguards flagged this message.",
        "API Error: 400 due to tool use concurrency issues.",
        "Image was too large",
    ],
    ("codex", "quota"): [
        "You hit your spend cap set in your workspace. Increase your spend cap to continue.",
        "Your workspace is out of credits. Add credits to continue.",
        "You've hit your usage limit. Try again later.",
        "Quota exceeded. Check your plan and billing details.",
        "To use Codex with your ChatGPT plan, upgrade to Plus: https://chatgpt.com/explore/plus.",
        "exceeded retry limit, last status: 429 Too Many Requests",
    ],
    ("codex", "auth"): [
        REFRESH + "was already used. Please log out and sign in again.",
        REFRESH + "was revoked. Please log out and sign in again.",
        "Missing environment variable: `OPENAI_API_KEY`.",
    ],
    ("codex", "provider"): [
        "Selected model is at capacity. Please try a different model.",
        "Connection failed: error sending request",
        "stream disconnected before completion: timed out",
        "We're currently experiencing high demand, which may cause temporary errors.",
        "exceeded retry limit, last status: 500 Internal Server Error",
    ],
    ("codex", "context"): [
        "Codex ran out of room in the model's context window. Start a new thread or clear earlier history."
    ],
    ("codex", "invalid_request"): ["Image poisoning"],
    ("codex", ""): ["agent thread limit reached", "internal error; agent loop died unexpectedly"],
    ("antigravity", "quota"): [
        "Your AI credits balance is too low to continue.",
        "Individual quota reached. Contact your administrator to enable overages. Resets in 3h38m47s.",
    ],
    ("antigravity", "auth"): ["You are currently not signed in."],
    ("antigravity", "provider"): [
        "Our servers are experiencing high traffic",
        "There was a network issue connecting to the server",
    ],
    ("kiro", "quota"): [
        "The request was throttled by the service",
        "Too many requests, please wait before trying again.",
        "An unknown error occurred: ThrottlingException",
    ],
    ("gemini", "auth"): ["Gemini API key is missing or not configured."],
    ("gemini", "quota"): ["Usage limit reached for gemini-2.5-pro."],
    ("gemini", "provider"): ["Model stream ended without a finish reason."],
    ("hermes", "quota"): ["insufficient credits", "insufficient balance", "payment required", "out of funds"],
    ("opencode", "quota"): ["Free usage exceeded, subscribe to Go"],
    ("pi", "auth"): ["No API key found for openai."],
    ("pi", "quota"): ["You have hit your ChatGPT usage limit (plus plan). Try again in ~12 min."],
    ("pi", "context"): [
        "400 This model's maximum prompt length is 131072",
        "Please reduce the length of the messages",
        "the request exceeds the available context size",
        "413 request_too_large",
    ],
}


def word(cause):
    return enums.word(FailureCause.DESCRIPTOR, cause)


@pytest.mark.parametrize(("tool", "cause"), MESSAGES)
def test_real_messages_have_their_cause(tool, cause):
    read_as = {message: word(failure(message).cause) for message in MESSAGES[tool, cause]}
    assert read_as == dict.fromkeys(read_as, cause)


def claude(text, error="", **result):
    said = {"type": "assistant", "error": error, "message": {"role": "assistant", "content": []}}
    return "claude", [said, {"type": "result", "is_error": True, "result": text, **result}]


def copilot(text, kind):
    error = {"type": "session.error", "data": {"message": text, "errorType": kind}}
    return "copilot", [error, {"type": "result", "exitCode": 1}]


def opencode(text, name):
    return "opencode", [{"type": "error", "error": {"name": name, "data": {"message": text}}}]


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (claude("Words never seen before.", "billing_error", api_error_status=400), "quota"),
        (claude("Words never seen before.", "account_on_hold"), "auth"),
        (claude("The quota service is down.", "server_error"), "provider"),
        (claude("Words never seen before.", stop_reason="refusal"), "invalid_request"),
        (claude("Words never seen before.", terminal_reason="prompt_too_long"), "context"),
        # It labels a failed compaction by the symptom, so there the words decide.
        (claude(COMPACTION + "Invalid API key", "invalid_request", terminal_reason="blocking_limit"), "auth"),
        (claude("You're out of extra usage.", "invalid_request", api_error_status=400), "quota"),
        (copilot("Words never seen before.", "quota"), "quota"),
        (copilot("Words never seen before.", "context_limit"), "context"),
        (copilot("Last error: 500", "query"), "provider"),
        (opencode("Words never seen before.", "ProviderAuthError"), "auth"),
        (opencode("Words never seen before.", "ContextOverflowError"), "context"),
    ],
)
def test_a_tools_own_label_for_a_failure_counts_before_its_words(run, cause):
    result, _ = read(*run, exit_code=1)
    assert word(result.cause) == cause


def test_an_error_that_claude_code_recovered_from_does_not_label_a_later_one():
    _, (limited, _) = claude("", "rate_limit")
    result, _ = read("claude", [limited, *claude("Words never seen before.")[1]], exit_code=1)
    assert word(result.cause) == ""
