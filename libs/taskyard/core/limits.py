"""Sizes and counts that more than one service must agree on. `docs/limits.md` states them."""

KIB = 1024
MIB = 1024 * KIB

PROMPT_BYTES = MIB
COMMENT_BYTES = 512 * KIB
OUTPUT_BYTES = COMMENT_BYTES  # A task's answer becomes a comment.
FEEDBACK_BYTES = 64 * KIB
STEER_BYTES = 64 * KIB
STEERS_PER_TASK = 100
STEER_BYTES_PER_TASK = 512 * KIB
FAILURE_MESSAGE_BYTES = 4 * KIB
CHECK_OUTPUT_BYTES = 16 * KIB
LOG_ENTRY_BYTES = 128 * KIB
LOG_BYTES_PER_ATTEMPT = 64 * MIB
DIFF_BYTES = 8 * MIB
DIFF_SUMMARY_FILES = 200
CHUNK_BYTES = MIB
UNPACKED_GROWTH_BYTES = 2048 * MIB  # by how much an archive in a checkpoint may grow when it is unpacked
WORK_BYTES = MIB  # the description of a task's files
WEBHOOK_PAYLOAD_BYTES = 25 * MIB  # GitHub sends up to 25 MB.
WEBHOOK_PROMPT_BYTES = 256 * KIB  # how much of a payload the agent is shown
FORGE_PAYLOAD_BYTES = 4 * MIB
WORKFLOW_NODES = 1000
APPLY_DOCUMENTS = 1000
IMPORTED_ISSUES = 1000
TASKS_PER_BATCH = 1000
REPOSITORIES_PER_TASK = 20
PATHS_PER_SETTING = 500  # in a repository's `copy_files`, `sparse`, `cache` or `cache_inputs`
COPIED_FILE_BYTES = MIB
ATTACHMENT_BYTES = 10 * MIB
ATTACHMENTS_PER_THREAD = 100
ATTACHMENT_BYTES_PER_THREAD = 100 * MIB  # Each attempt in the thread fetches them all.
SKILL_FILES = 1000
SKILLS_PER_AGENT = 100
RUN_DAYS = 365
AGENT_BYTES = 256 * KIB  # An agent's settings travel with every assignment.
RECORD_BYTES = 2 * MIB  # an agent, a workflow or another named record

DEFAULT_RUNTIME_SLOTS = 20
DEFAULT_AGENT_CONCURRENCY = 6

# Stock gRPC clients refuse messages over 4 MiB, so pages stay well below that.
PAGE_BYTES = 3 * MIB
MESSAGE_BYTES = 16 * MIB
# The store checks a webhook's signature over its whole payload, so gRPC itself must carry that much.
WIRE_BYTES = WEBHOOK_PAYLOAD_BYTES + MIB
# A shorter secret, such as `true` or a port, is not looked for in files: it would be found in any project.
SHORTEST_SECRET = 8
