"""What a list of jobs can be filtered by. The pages, the API and `sp` all validate through this schema."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Literal, Self
from uuid import UUID

from django.utils import timezone
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from orchestrator.jobs.models import Job, Traffic
from orchestrator.schemas import Name
from orchestrator.web.api.endpoints import Paging

_UNITS = {"m": timedelta(minutes=1), "h": timedelta(hours=1), "d": timedelta(days=1)}


def _read_age(value: object) -> object:
    """Reads 30m, 12h or 7d as that long ago. A bare number is refused, since Pydantic would read 7 as a day in 1970."""
    if isinstance(value, datetime):
        return value
    text = str(value)
    age = re.fullmatch(r"([0-9]{1,5})([mhd])", text)
    if age:
        return timezone.now() - int(age[1]) * _UNITS[age[2]]
    if not re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        raise ValueError("Give a time such as 2026-01-31 18:00, or an age such as 30m, 12h or 7d")
    return text


def _in_utc(moment: datetime) -> datetime:
    if not 1 < moment.year < 9999:  # another time zone could take it out of the calendar
        raise ValueError("Give a year from 2 to 9998")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Moment = Annotated[datetime, BeforeValidator(_read_age), AfterValidator(_in_utc)]
Amount = Annotated[float, Field(ge=0, lt=1_000_000)]
Share = Annotated[float, Field(ge=0, le=1)]


class JobFilter(Paging):
    traffic: Traffic | None = None
    status: Job.Status | None = None
    run_id: UUID | None = None
    parent_job_id: UUID | None = Field(None, description="The calls that this job's nodes and hand-offs made.")
    q: str = Field("", max_length=200, description="Words that must all be in a production job's messages.")
    agent: Name | None = Field(None, description="An agent's key, or the name under which its traces are listed.")
    version: Name | None = Field(None, description="An agent's version, such as 3 or v3, or the build of its code.")
    session_id: Name | None = None
    user_id: Name | None = Field(None, description="Your id for the end user.")
    tool: Name | None = Field(None, description="The exact name of a tool that a production job called.")
    since: Moment | None = Field(None, description="Started then or later. An age such as 30m, 12h or 7d works too.")
    until: Moment | None = Field(None, description="Started before then.")
    min_cost: Amount | None = Field(None, description="In dollars.")
    max_cost: Amount | None = None
    min_seconds: Amount | None = None
    max_seconds: Amount | None = None
    min_score: Share | None = Field(None, description="Of the agent's monitor, from 0 to 1.")
    max_score: Share | None = None
    feedback: Literal["negative", "positive", "any", "none"] | None = Field(None, description="From end users.")
    feedback_name: Name | None = Field(None, description="Only feedback with this name counts.")

    @property
    def needs_the_index(self) -> bool:
        return bool(self.q.strip() or self.tool)

    @property
    def has_a_score(self) -> bool:
        return self.min_score is not None or self.max_score is not None

    @model_validator(mode="after")
    def _searches_only_production(self) -> Self:
        is_other_traffic = self.run_id is not None or self.traffic not in (None, Traffic.PRODUCTION)
        if self.needs_the_index and is_other_traffic:
            raise ValueError(
                "Only production runs can be searched by words or by tool. "
                "To search an evaluation's answers, use the results of its run"
            )
        return self


def exactly(number: float | None) -> Decimal | None:
    """Returns the number as it was typed, so that 0.1 is not a little more than a tenth."""
    return None if number is None else Decimal(str(number))
