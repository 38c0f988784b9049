from django.contrib import admin
from django.urls import include, path
from django.views.generic import RedirectView

from agents import urls as agents
from evals import urls as evals
from orchestrator import urls as orchestrator
from orchestrator.web.api.openapi import document, reference
from setpoint import views

urlpatterns = [
    path("", views.home, name="home"),
    *orchestrator.account_pages,
    *orchestrator.token_api,  # the routes whose path names no workspace, since the token tells which it is
    path("w/<uuid:workspace_id>/", include([*evals.pages, *agents.pages, *orchestrator.pages])),
    path("api/v1/openapi.json", document),
    path("api/v1/suite.schema.json", views.suite_schema),
    path("api/reference", reference, name="api-reference"),
    # A tenant is an organisation, which holds workspaces.
    path("api/v1/tenants/<uuid:tenant_id>/", include(evals.tenant_api)),
    path(
        "api/v1/tenants/<uuid:tenant_id>/workspaces/<uuid:workspace_id>/",
        include([*evals.api, *agents.api, *orchestrator.api]),
    ),
    path("favicon.ico", RedirectView.as_view(url="/static/logo.svg")),
    path("admin", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", admin.site.urls),
]

handler400 = views.bad_request
handler404 = views.not_found
handler500 = views.server_error
