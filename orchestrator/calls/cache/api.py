from typing import Any

from rest_framework import serializers

from orchestrator.calls.cache.actions import CacheContents, clear_cache, contents_of
from orchestrator.web.api.endpoints import WorkspaceAPI, endpoint


class CacheShape(serializers.Serializer[Any]):
    replies = serializers.IntegerField()
    bytes = serializers.IntegerField(source="size")
    maxBytes = serializers.IntegerField(source="most_bytes", help_text="Beyond this, the oldest replies go.")
    maxDays = serializers.IntegerField(source="days_kept")


class CacheAPI(WorkspaceAPI):
    @endpoint("evaluations.view", CacheShape)
    def get(self) -> CacheContents:
        """What the workspace's cache of model calls holds."""
        return contents_of(self.actor.workspace)

    @endpoint("evaluations.create", None, status=204)
    def delete(self) -> None:
        """Empties the cache. Runs keep their answers."""
        clear_cache(self.actor)
