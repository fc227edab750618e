"""Field types that events and Kubernetes objects share."""

from typing import Annotated

from pydantic import Field

from schemas.limits import MAX_NAME_LENGTH

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
Text = Annotated[str, Field(max_length=MAX_NAME_LENGTH)]
Priority = Annotated[int, Field(ge=-(2**31), lt=2**31)]
Version = Annotated[int, Field(ge=0, lt=2**63)]
