"""Sessions: the jobs that together are one conversation."""
