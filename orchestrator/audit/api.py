from django.db.models import QuerySet

from orchestrator.api.endpoints import WorkspaceAPI, endpoint
from orchestrator.api.rendering import Shape
from orchestrator.audit.models import AuditEvent
from orchestrator.audit.queries import AuditFilter, find_events


class AuditEventShape(Shape):
    class Meta:
        model = AuditEvent
        fields = ["id", "created_at", "email", "action", "subject"]


class AuditEventsAPI(WorkspaceAPI):
    @endpoint("audit.view", AuditEventShape, many=True)
    def get(self, query: AuditFilter) -> QuerySet[AuditEvent]:
        """Newest first. `action` is a whole one, such as `gate.removed`, or its first part."""
        return find_events(self.actor, query)
