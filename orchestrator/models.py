"""Imports the app's models from the folders that define them, because Django looks for them in this module."""

from orchestrator.access.accounts.models import SignInLink, User
from orchestrator.access.audit.models import AuditEvent
from orchestrator.access.invitations.models import Invitation
from orchestrator.access.tokens.models import Token
from orchestrator.access.workspaces.models import Member, Tenant, Workspace
from orchestrator.calls.cache.models import CachedReply, ReplyCache
from orchestrator.calls.pacing.models import SharedRate
from orchestrator.feedback.models import Feedback
from orchestrator.files.models import StoredFile
from orchestrator.jobs.models import Job
from orchestrator.jobs.search.models import SearchEntry, UnindexedJob
from orchestrator.outbound.models import ApprovedAddress
from orchestrator.processes.models import Process, ProcessVersion
from orchestrator.robots.models import Lease, Robot
from orchestrator.storage.content.models import Piece
from orchestrator.storage.keys import KeyProof
from orchestrator.traces.deleting import DeletedTrace
from orchestrator.traces.models import ReceivedTrace, StoredSpan
from orchestrator.web.idempotency.models import HandledRequest
from orchestrator.webhooks.models import Delivery, Webhook

__all__ = [
    "ApprovedAddress",
    "AuditEvent",
    "CachedReply",
    "DeletedTrace",
    "Delivery",
    "Feedback",
    "HandledRequest",
    "Invitation",
    "Job",
    "KeyProof",
    "Lease",
    "Member",
    "Piece",
    "Process",
    "ProcessVersion",
    "ReceivedTrace",
    "ReplyCache",
    "Robot",
    "SearchEntry",
    "SharedRate",
    "SignInLink",
    "StoredFile",
    "StoredSpan",
    "Tenant",
    "Token",
    "UnindexedJob",
    "User",
    "Webhook",
    "Workspace",
]
