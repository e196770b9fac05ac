"""Lending git credentials to runtimes that have none. The forge's own token is never one of them.

Every connector answers, without a lease, since the store takes only the first answer.
"""

from google.protobuf.duration_pb2 import Duration

from taskyard.client import paged
from taskyard.connector.forges import problems
from taskyard.connector.forges.interface import Server
from taskyard.connector.forges.servers import server_for
from taskyard.connector.workers import Worker, WorkerKind
from taskyard.core import limits
from taskyard.core.connector_secrets import git_secret_of
from taskyard.core.errors import FailedPrecondition, InvalidArgument
from taskyard.core.forges.sealing import seal
from taskyard.core.text import shorten
from taskyard.v1 import event_pb2
from taskyard.v1.credential_pb2 import AnswerLoanRequest, GitCredential, Loan, PullLoansRequest
from taskyard.v1.forge_pb2 import Forge, ListForgesRequest

_WAIT = Duration(seconds=20)
_PAUSE_SECONDS = 2
_PASSING = (problems.Unreachable, problems.Broken, problems.RateLimited)


def _serve(worker: Worker[Forge]) -> None:
    pull = PullLoansRequest(forge=worker.record.id, wait=_WAIT)
    with worker.outside.http() as http:
        server = server_for(worker.record, http, worker.outside.secret)
        while not worker.stopping.is_set():
            loans = worker.waiting_client.credentials.PullLoans(pull).loans
            answers = [answer for loan in loans if (answer := _answer(worker, server, loan))]
            for answer in answers:
                worker.client.credentials.AnswerLoan(answer)
            if len(answers) < len(loans):
                worker.stopping.wait(_PAUSE_SECONDS)


def _answer(worker: Worker[Forge], server: Server, loan: Loan) -> AnswerLoanRequest | None:
    """The sealed credential, or why there is none. None while the forge is out of reach."""
    try:
        # This shows that the record names a forge which the operator allows, and that the token is for it.
        server.code_host(loan.path).project()
        credential = server.git_credential(loan.path, write=loan.write) or _standing_credential(worker)
        sealed = seal(credential, loan.public_key)
    except _PASSING as error:
        worker.log.warning("no git credential yet", repository=loan.path, cause=error.message)
        return None
    except (FailedPrecondition, InvalidArgument) as error:
        return AnswerLoanRequest(loan=loan.id, refusal=shorten(error.message, limits.KIB))
    worker.log.info("lent a git credential", repository=loan.path, write=loan.write)
    return AnswerLoanRequest(loan=loan.id, sealed=sealed)


def _standing_credential(worker: Worker[Forge]) -> GitCredential:
    """The token that the operator set aside for runtimes, on a forge that makes no short-lived ones."""
    try:
        token = worker.outside.secret(git_secret_of(worker.record.token_secret))
    except FailedPrecondition as error:
        raise FailedPrecondition(
            f"Runtimes are lent a token of their own, which may only fetch and push. {error.message}"
        ) from error
    return GitCredential(username="oauth2", password=token)  # Forges take any name beside a token.


LENDERS = WorkerKind[Forge](
    noun="lender",
    follows=(event_pb2.RECORD_KIND_FORGE,),
    records=lambda client: paged(client.forges.ListForges, ListForgesRequest(page_size=1000)),
    set_up=lambda forge: (
        forge.type,
        forge.url,
        forge.api_url,
        forge.token_secret,
        forge.app_id,
        forge.app_key_secret,
    ),
    serve=_serve,
)
