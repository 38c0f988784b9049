"""The routes of the orchestrator app.

`setpoint/urls.py` puts `pages` and `api` under a workspace's address, and `account_pages` and `token_api` at the root.
"""

from django.contrib.auth.views import LogoutView
from django.urls import path

import orchestrator.web.api.converters  # noqa: F401  (registers them)
from orchestrator.access.accounts import sso
from orchestrator.access.accounts import views as accounts
from orchestrator.access.audit import api as audit_api
from orchestrator.access.audit import views as audit
from orchestrator.access.invitations import api as invitations_api
from orchestrator.access.invitations import views as invitations
from orchestrator.access.tokens import api as tokens_api
from orchestrator.access.tokens import views as tokens
from orchestrator.access.workspaces import api as workspaces_api
from orchestrator.access.workspaces import views as workspaces
from orchestrator.calls.cache import api as cache_api
from orchestrator.calls.cache import views as cache
from orchestrator.feedback import api as feedback_api
from orchestrator.files import api as files_api
from orchestrator.files import views as files
from orchestrator.jobs import api as jobs_api
from orchestrator.jobs import views as jobs
from orchestrator.outbound import api as outbound_api
from orchestrator.outbound import views as outbound
from orchestrator.processes import api as processes_api
from orchestrator.processes import views as processes
from orchestrator.robots import api as robots_api
from orchestrator.robots import views as robots
from orchestrator.sessions import api as sessions_api
from orchestrator.sessions import views as sessions
from orchestrator.traces import api as traces_api
from orchestrator.webhooks import api as webhooks_api
from orchestrator.webhooks import views as webhooks

PROCESS = "processes/<uuid:process_id>"
WEBHOOK = "webhooks/<uuid:webhook_id>"

account_pages = [
    path("sign-in", accounts.sign_in, name="sign-in"),
    path("sign-in/<slug:secret>", accounts.sign_in_link, name="sign-in-link"),
    path("sso", sso.start, name="sso"),
    path("sso/callback", sso.callback, name="sso-callback"),
    path("invitations/<slug:secret>", invitations.invitation, name="invitation"),
    path("sign-out", LogoutView.as_view(), name="sign-out"),
    path("account", accounts.account, name="account"),
]

pages = [
    # Pages call the job of an agent an "agent run", and keep the word "job" for that of a process.
    path("agent-runs", jobs.jobs, {"of_processes": False}, name="agent-runs"),
    path("agent-runs/<uuid:job_id>", jobs.job, name="agent-run"),
    path("agent-runs/session", sessions.session, name="session"),
    path("jobs", jobs.jobs, {"of_processes": True}, name="jobs"),
    path("jobs/<uuid:job_id>", jobs.job, name="job"),
    path("files", files.upload, name="file-upload"),
    path("files/<uuid:file_id>", files.content, name="file"),
    path("robots", robots.robots, name="robots"),
    path("processes", processes.processes, name="processes"),
    path("processes/new", processes.design, name="process-new"),
    path(PROCESS, processes.process, name="process"),
    path(f"{PROCESS}/edit", processes.design, name="process-edit"),
    path(f"{PROCESS}/run", processes.run, name="process-run"),
    path(f"{PROCESS}/archive", processes.archive, name="process-archive"),
    path("settings/members", workspaces.members, name="members"),
    path("settings/members/<uuid:member_id>/role", workspaces.change_role, name="member-role"),
    path("settings/members/<uuid:member_id>/remove", workspaces.remove_member, name="member-remove"),
    path("settings/invitations/<uuid:invitation_id>/withdraw", invitations.withdraw, name="invitation-withdraw"),
    path("settings/webhooks", webhooks.webhooks, name="webhooks"),
    path(f"settings/{WEBHOOK}", webhooks.webhook, name="webhook"),
    path(f"settings/{WEBHOOK}/edit", webhooks.edit, name="webhook-edit"),
    path("settings/audit", audit.events, name="audit"),
    path("settings/cache", cache.cache, name="cache"),
    path("settings/limits", workspaces.limits, name="limits"),
    path("settings/tokens", tokens.tokens, name="tokens"),
    path("settings/tokens/<uuid:token_id>/revoke", tokens.revoke, name="token-revoke"),
    path("settings/approve-address", outbound.approve, name="approve-address"),
]

api = [
    path("settings", workspaces_api.SettingsAPI.as_view()),
    path("members", workspaces_api.MembersAPI.as_view()),
    path("members/<uuid:member_id>", workspaces_api.MemberAPI.as_view()),
    path("invitations", invitations_api.InvitationsAPI.as_view()),
    path("invitations/<uuid:invitation_id>", invitations_api.InvitationAPI.as_view()),
    path("webhooks", webhooks_api.WebhooksAPI.as_view()),
    path(WEBHOOK, webhooks_api.WebhookAPI.as_view()),
    path(f"{WEBHOOK}/secret", webhooks_api.WebhookSecretAPI.as_view()),
    path(f"{WEBHOOK}/test", webhooks_api.WebhookTestAPI.as_view()),
    path(f"{WEBHOOK}/deliveries", webhooks_api.DeliveriesAPI.as_view()),
    path("audit-events", audit_api.AuditEventsAPI.as_view()),
    path("tokens", tokens_api.TokensAPI.as_view()),
    path("tokens/<uuid:token_id>", tokens_api.TokenAPI.as_view()),
    path("cache", cache_api.CacheAPI.as_view()),
    path("approved-addresses", outbound_api.ApprovedAddressesAPI.as_view()),
    path("processes", processes_api.ProcessesAPI.as_view()),
    path(PROCESS, processes_api.ProcessAPI.as_view()),
    path(f"{PROCESS}/jobs", processes_api.ProcessJobsAPI.as_view()),
    path(f"{PROCESS}/versions", processes_api.ProcessVersionsAPI.as_view()),
    path("files", files_api.FilesAPI.as_view()),
    path("files/<uuid:file_id>", files_api.FileAPI.as_view()),
    path("files/<uuid:file_id>/content", files_api.FileContentAPI.as_view()),
    path("robots", robots_api.RobotsAPI.as_view()),
    path("jobs", jobs_api.JobsAPI.as_view()),
    path("jobs/<uuid:job_id>", jobs_api.JobAPI.as_view()),
    path("sessions/<path:session_id>", sessions_api.SessionAPI.as_view()),
    path("feedback", feedback_api.FeedbackAPI.as_view()),
    path("traces/<trace:trace_id>/feedback", feedback_api.TraceFeedbackAPI.as_view()),
]

# These addresses name no workspace: the API token tells it. Those under /v1 receive OpenTelemetry's exports.
token_api = [
    path("api/v1/me", workspaces_api.MeAPI.as_view()),
    path("v1/traces", traces_api.ExportAPI.as_view()),
    path("v1/logs", traces_api.LogsExportAPI.as_view()),
]
