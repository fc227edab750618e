"""How the service runs. Times are in seconds."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from schemas.times import parse_duration


def _seconds(value: object) -> object:
    """A number of seconds, a number of days such as `7d`, or a duration such as `1h30m`."""
    if not isinstance(value, str) or value.replace(".", "", 1).isdecimal():
        return value
    if value.endswith("d") and value[:-1].isdecimal():
        return int(value[:-1]) * 86_400
    return parse_duration(value) / 1000


Seconds = Annotated[float, BeforeValidator(_seconds)]


class Options(BaseModel):
    clock: Literal["wall", "event"] = "wall"
    partitions: int | None = Field(default=None, ge=1, le=10_000)
    until_idle: bool = False
    max_lag: Seconds = Field(default=10, ge=2)
    snapshot_events: int = Field(default=200_000, ge=1)
    snapshot_interval: Seconds = Field(default=3600, gt=0)
    retention: Seconds = Field(default=7 * 86_400, ge=0)
    session_timeout: Seconds = Field(default=10, ge=1, le=30)
    accept_lost_input: bool = False
