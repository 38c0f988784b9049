"""Keeps one comment for each suite on a pull request, on GitHub or GitLab."""

from setpoint_sdk.pr_comments.comment import PullRequestComment

__all__ = ["PullRequestComment"]
