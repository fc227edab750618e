"""The keys of queues.yaml. As in YuniKorn, any other key is an error."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from pipeline.queues.findings import Findings


def _as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value) if isinstance(value, int | float) else value


Text = Annotated[str, BeforeValidator(_as_text)]
Count = Annotated[int, Field(ge=0, lt=2**64)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    line: int | None = Field(default=None, validation_alias="\0line")

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, stated: Any) -> Any:
        if not isinstance(stated, dict):
            return stated
        fields = {key: value for key, value in stated.items() if value is not None or key not in _KEYS}
        fields["\0line"] = getattr(stated, "line", None)
        return fields

    def at(self, place: str) -> str:
        return f"line {self.line}: {place}" if self.line else place


class ResourcesSection(Section):
    guaranteed: dict[str, Text] = Field(default_factory=dict)
    max: dict[str, Text] = Field(default_factory=dict)


class TemplateSection(Section):
    maxapplications: Count = 0
    properties: dict[str, Text] = Field(default_factory=dict)
    resources: ResourcesSection | None = None


class LimitSection(Section):
    limit: Text = ""
    users: tuple[Text, ...] = ()
    groups: tuple[Text, ...] = ()
    maxresources: dict[str, Text] = Field(default_factory=dict)
    maxapplications: Count = 0


class QueueSection(TemplateSection):
    name: Text = ""
    parent: bool = False
    adminacl: Text = ""
    submitacl: Text = ""
    childtemplate: TemplateSection | None = None
    queues: tuple[QueueSection, ...] = ()
    limits: tuple[LimitSection, ...] = ()


class FilterSection(Section):
    type: Text = ""
    users: tuple[Text, ...] = ()
    groups: tuple[Text, ...] = ()


class RuleSection(Section):
    name: Text = ""
    create: bool = False
    value: Text = ""
    parent: RuleSection | None = None
    filter: FilterSection | None = None


class PreemptionSection(Section):
    enabled: bool = True
    quotapreemptionenabled: bool = False


class NodeSortSection(Section):
    type: Text = ""
    resourceweights: dict[str, Annotated[float, Field(ge=0, le=1e9)]] = Field(default_factory=dict)


class ResolverSection(Section):
    type: Text = ""


class PartitionSection(Section):
    name: Text = ""
    queues: tuple[QueueSection, ...] | None = None
    placementrules: tuple[RuleSection, ...] = ()
    limits: tuple[LimitSection, ...] = ()
    preemption: PreemptionSection | None = None
    nodesortpolicy: NodeSortSection | None = None
    usergroupresolver: ResolverSection | None = None


class FileSection(Section):
    partitions: tuple[PartitionSection, ...] = ()
    checksum: Text = ""


_SECTIONS: list[type[Section]] = [*Section.__subclasses__(), QueueSection]
_KEYS = frozenset(key for kind in _SECTIONS for key in kind.model_fields) - {"line"}
_EXPECTED = {"model_type": "a map", "dict_type": "a map", "tuple_type": "a list", "string_type": "text"}


def read_sections(document: Any, findings: Findings) -> FileSection | None:
    try:
        return FileSection.model_validate(document)
    except ValidationError as error:
        for item in error.errors(include_url=False, include_input=False, include_context=False):
            fault = f"must be {_EXPECTED[item['type']]}" if item["type"] in _EXPECTED else item["msg"]
            if item["type"] == "extra_forbidden":
                key = str(item["loc"][-1])
                meant = None if key in _KEYS else findings.suggest(key, sorted(_KEYS))
                fault = f"unknown key; did you mean {meant}?" if meant else "unknown key at this level"
            findings.error("" if findings.errors.full else _place(document, item["loc"]), fault)
        return None


def _place(value: Any, steps: tuple[int | str, ...]) -> str:
    """Such as `line 7: partitions[default].queues[root].max`."""
    place, line = "", None
    for step in steps:
        line = getattr(value, "lines", {}).get(step, line)
        value = value.get(step) if isinstance(value, dict) else value[int(step)] if isinstance(value, list) else None
        name = value.get("name") if isinstance(value, dict) else None
        place += f".{step}" if isinstance(step, str) else f"[{name if isinstance(name, str) else step}]"
    place = place.removeprefix(".") or "queues.yaml"
    return f"line {line}: {place}" if line else place
