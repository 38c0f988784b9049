"""Every column that can hold text is accounted for: either deletions reach it, or it holds nothing of cases and calls.

When this fails for a new model or column, decide which it is. If it can hold what a case, an answer or a trace says,
remove it in `evals/deleting`, list its table in `TABLES_WITH_CONTENT`, and plant the marker in it in
`test_nothing_is_left.py`.
"""

from django.apps import apps

from evals.deleting.files import TABLES_WITH_CONTENT

CASE = "name inputs expected evaluators source_trace_id turns tool_responses metadata simulate digest tags"
SCORED = "scoring_config evaluators tags"
GRADED = "verdicts cause output_digest wrong_fields"

# Deleting or erasing removes or overwrites these.
REACHED_BY_DELETIONS = {
    "AttemptResult": GRADED,
    "AuditEvent": "subject details",
    "CachedReply": "key text",
    "Candidate": "config",
    "Case": CASE,
    "Check": "spec digest",
    "Dataset": f"{SCORED} name description pinned_profile",
    "DatasetVersion": f"{SCORED} changelog digest warnings",
    "Deletion": "scope",
    "Delivery": "body tries",
    "Diagnosis": "filters causes error",
    "Feedback": "name value comment",
    "GeneratedCase": "topic inputs expected passage",
    "Generation": "brief error",
    "GroupedFigures": "figures summary members",
    "Grouping": "by groups members",
    "HandledRequest": "secret_reply",
    "Job": "session end_user inputs output error spans",
    "Memory": "session content",
    "Opinion": "reason",
    "Optimisation": "error",
    "OptimisationTask": "text key result",
    "PendingCase": "verdicts",
    "Piece": "digest text",
    "Preference": "spec",
    "PreferenceCase": "verdicts",
    "Proposal": "instructions",
    "ReplacedCase": CASE,
    "ReplacedDraft": f"{SCORED} digest",
    "Result": f"{GRADED} name case_digest",
    "ReviewItem": "note corrected case_name",
    "Run": "breakdown notices error",
    "Score": "verdicts",
    "SearchEntry": "terms",
    "Share": "waiting",
    "StoredFile": "digest name media_type",
    "StoredSpan": "outline body",
    "VariantAnswer": "output error verdicts spans excerpt reason",
    "VersionCase": CASE,
}

# These hold settings, members' addresses, names of things, states and figures.
NOT_CONTENT = {
    "Agent": "config sealed_headers key name description",
    "ApprovedAddress": "host",
    "AttemptResult": "outcome tabs metrics",
    "AuditEvent": "email action",
    "Candidate": "sealed_headers purpose",
    "Check": "model default_judge",
    "Connection": "name provider base_url api sealed_key prices",
    "Dataset": "scoring_type node_id profile_mode",
    "DatasetVersion": "scoring_type published_by changes judge_models metrics",
    "DefaultJudge": "model",
    "Deletion": "subject requested_by status",
    "Delivery": "event status",
    "Diagnosis": "estimate max_cost spent dearest model default_judge started_by status",
    "Feedback": "span_id source",
    "Generation": "estimate max_cost spent dearest chosen_model model default_judge started_by status",
    "Grouping": "kind note erased",
    "HandledRequest": "id content_digest",
    "Invitation": "email role secret_digest",
    "Job": "traffic target_type target_name status robot error_kind build",
    "KeyProof": "sealed_text",
    "Member": "role",
    "MetricValue": "metric",
    "Monitor": "evaluators sample_rate daily_cap alert_below spent overrun",
    "Opinion": "outcome",
    "Optimisation": "estimate max_cost spent dearest saved invocation pins default_judge proposer provider_settings "
    "learning validation held_out started_by status pairs",
    "OptimisationTask": "kind state outcome",
    "Proposal": "fate",
    "Tuning": "seen written",
    "Playground": "estimate max_cost spent dearest saved source_span_id seen_draft stop_reason started_by",
    "Preference": "estimate max_cost spent dearest model default_judge started_by status error cases_by_state",
    "PreferenceCase": "state outcome",
    "Process": "name description",
    "ProcessVersion": "nodes sealed_headers",
    "PublishGate": "min_score metric_gates",
    "ReplacedConfig": "config sealed_headers replaced_by",
    "ReplacedDraft": "scoring_type replaced_by",
    "ReplayRun": "estimate max_cost spent dearest",
    "Result": "outcome tabs standing change metrics",
    "ReviewItem": "label labelled_by credit",
    "Robot": "name",
    "Run": "latency known_cost known_judge_cost judge_models builds invocation pins default_judge started_by tags "
    "intake case_names branch commit pull_request_url "
    "slice_gates gated_slices saved_agent_cost saved_judge_cost lost_conditions "
    "known_simulator_cost saved_simulator_cost "
    "min_pass_score max_cost status cases_by_passes metric_totals metric_differences metric_gates",
    "Schedule": "options problem",
    "Score": "outcome reservation default_judge specs",
    "SharedRate": "service",
    "SignInLink": "secret_digest",
    "StoredSpan": "span_id",
    "Suite": "name",
    "Tenant": "name",
    "Token": "name hint secret_digest scope",
    "User": "password email identity",
    "Variant": "letter name settings",
    "VariantAnswer": "setup outcome cost stage",
    "Webhook": "name origin sealed_url sealed_secret events format",
    "Workspace": "name",
}

NOT_TEXT = {
    "BigAutoField",
    "BigIntegerField",
    "BooleanField",
    "DateField",
    "DateTimeField",
    "DecimalField",
    "FloatField",
    "ForeignKey",
    "IntegerField",
    "OneToOneField",
    "PositiveBigIntegerField",
    "PositiveIntegerField",
    "PositiveSmallIntegerField",
    "UUIDField",
}


def text_columns(model):
    return {field.name for field in model._meta.fields if field.get_internal_type() not in NOT_TEXT}


def test_every_text_column_is_accounted_for():
    models = [model for app in ("orchestrator", "agents", "evals") for model in apps.get_app_config(app).get_models()]
    stored = {f"{model.__name__}.{column}" for model in models for column in text_columns(model)}
    listed = [
        f"{model}.{column}"
        for table in (REACHED_BY_DELETIONS, NOT_CONTENT)
        for model, columns in table.items()
        for column in columns.split()
    ]
    assert stored == set(listed)


def test_every_table_that_deletions_reach_is_wiped():
    assert {model.__name__ for model in TABLES_WITH_CONTENT} == set(REACHED_BY_DELETIONS)
