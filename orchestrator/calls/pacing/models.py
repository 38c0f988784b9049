from django.db import models
from django.db.models.functions import Now


class SharedRate(models.Model):
    """The rate at which one robot sends requests to a service that limits it. It counts only for a few seconds."""

    id = models.UUIDField(primary_key=True)  # of the robot's Pace
    service = models.CharField(max_length=64)  # a keyed hash, since a service is known by its address and credentials
    rate = models.FloatField()  # requests a second
    shared_at = models.DateTimeField(db_default=Now())
