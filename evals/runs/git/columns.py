"""What a run records of the git checkout that it was started from. The columns are empty for any other run."""

from django.db import models

SHORT_COMMIT = 7  # characters


class GitColumns(models.Model):
    branch = models.CharField(max_length=255, default="", help_text="Empty for a tag or a detached checkout.")
    commit = models.CharField(max_length=64, default="")
    committed_at = models.DateTimeField(null=True)
    dirty = models.BooleanField(default=False, help_text="Tracked files had changes that were not committed.")
    pull_request = models.PositiveIntegerField(null=True)
    pull_request_url = models.CharField(max_length=500, default="")
    on_default_branch = models.BooleanField(
        default=False, help_text="It ran a commit of the default branch, unchanged and for no pull request."
    )

    class Meta:
        abstract = True

    @property
    def short_commit(self) -> str:
        return self.commit[:SHORT_COMMIT]

    @property
    def checkout_label(self) -> str:
        """The checkout in a few words, such as "shorter-prompt at 4f2a9c1, pull request 12". Empty without one."""
        if not self.commit:
            return ""
        parts = [f"{self.branch} at {self.short_commit}" if self.branch else self.short_commit]
        if self.dirty:
            parts.append("with uncommitted changes")
        if self.pull_request:
            parts.append(f"pull request {self.pull_request}")
        return ", ".join(parts)


GIT_COLUMNS = [field.name for field in GitColumns._meta.fields]

# A filter for the runs that are no single branch's business: those of the default branch, and those from no checkout.
SHARED = models.Q(on_default_branch=True) | models.Q(commit="")
