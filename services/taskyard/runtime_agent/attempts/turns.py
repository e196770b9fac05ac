"""Running the tool until it has both finished and read every message that was sent to it."""

import uuid
from dataclasses import replace

from taskyard.core import prompts
from taskyard.core.messages import READ
from taskyard.runtime_agent import providers
from taskyard.runtime_agent.attempts.checkpoints import Checkpoints
from taskyard.runtime_agent.attempts.tool_host import ToolHost
from taskyard.runtime_agent.reports.spool import Spool
from taskyard.runtime_agent.reports.transcript import Transcript
from taskyard.v1.runtime_stream_pb2 import MessageReceipt, Report
from taskyard.v1.task_pb2 import TaskMessage


def report_progress(spool: Spool, transcript: Transcript, message: TaskMessage) -> None:
    """Send the store a message's receipt, and put the message in the log when the tool gets it."""
    if message.state != READ:
        transcript.notice(f"Message from {message.author.name}: {message.text}")
    spool.add(Report(receipt=MessageReceipt(message_id=message.id, read=message.state == READ)))


async def converse(job: providers.Job, host: ToolHost, checkpoints: Checkpoints) -> providers.Result:
    """Run the tool, and resume its session whenever a message could not reach it during its turn."""
    answers: list[str] = []
    while True:
        if job.session_id and (messages := job.mailbox.messages):
            held = await checkpoints.messages_in_session(job.session_id, messages)
            if held is not None:
                job.mailbox.compare_with_session(held)
        host.begin_run()
        try:
            result = await providers.run(job, host)
        except providers.StoppedForMessage:
            why = prompts.STOPPED_FOR_MESSAGE
        else:
            if isinstance(result, providers.Failure):
                return result
            answers.append(result.text)
            if not job.mailbox.unread:
                return providers.Answer("\n\n".join(filter(None, answers)))
            why = prompts.MESSAGE_AFTER_TURN
        session_id = host.session.session_id if host.session else job.session_id
        job = replace(job, session_id=session_id, resume_prompt=why, new_session_id=str(uuid.uuid4()))
