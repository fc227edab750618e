"""Counts, amounts, durations and reasons as people read them."""

from collections.abc import Iterable, Mapping

from schemas import reasons
from schemas.decisions import Usage
from schemas.events import Source

_BYTE_UNITS = (("Pi", 50), ("Ti", 40), ("Gi", 30), ("Mi", 20), ("Ki", 10))
_TIME_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))
_NAMES_LISTED = 4


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def counts(by_name: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in by_name.items()) or "none"


def listed(names: Iterable[str], most: int = _NAMES_LISTED) -> str:
    items = list(names)
    if len(items) > most:
        items[most - 1 :] = [f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def amount(resource: str, value: int) -> str:
    """Exact, except that bytes are rounded to two decimals of their unit."""
    if resource == "cpu":
        return f"{'-' * (value < 0)}{abs(value) // 1000:,}.{abs(value) % 1000:03}".rstrip("0").rstrip(".")
    if resource.endswith(("memory", "storage")) or resource.startswith("hugepages-"):
        for unit, shift in _BYTE_UNITS:
            if abs(value) >> shift:
                return f"{value / (1 << shift):.2f}".rstrip("0").rstrip(".") + unit
    return f"{value:,}"


def amounts(resources: Mapping[str, int]) -> str:
    return ", ".join(f"{amount(name, value)} {name}" for name, value in resources.items()) or "nothing"


def duration(length_ms: int) -> str:
    """Its two largest units."""
    if length_ms < 10_000:
        return f"{length_ms / 1000:g}s"
    seconds = length_ms // 1000
    parts: list[str] = []
    for unit, length in _TIME_UNITS:
        count, seconds = divmod(seconds, length)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2])


def moment(time: str) -> str:
    """An RFC 3339 time, without milliseconds that are 0."""
    return time.replace(".000Z", "Z")


def because(codes: reasons.Codes, *given: str | None) -> str:
    return "; ".join(f"{codes[code]} ({code})" if code in codes else code for code in given if code)


def node_fault(cause: str) -> str:
    code, _, resource = cause.partition(":")
    return f"{reasons.BLOCKED.get(code, code)} {resource}".rstrip()


def blocked(by_cause: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {node_fault(cause)}" for cause, count in by_cause.items())


def usage(use: Usage) -> str:
    """`root.a uses 6 cpu, 2 over its guarantee of 4`, or the same for what is asked and for a maximum."""
    name, bound = use.resource, use.max if use.guaranteed is None else use.guaranteed
    holder = f"{use.owner.replace(':', ' ', 1)} in {use.queue}" if use.owner else use.queue
    text = f"{holder} uses {amount(name, use.used)} {name}"
    text += f" in partition {use.partition}" if use.partition else ""
    text += f" and asks for {amount(name, use.asked)} more" if use.asked else ""
    if bound is None:
        return text
    excess, measure = use.used + (use.asked or 0) - bound, "maximum" if use.guaranteed is None else "guarantee"
    side = f"{amount(name, excess)} over" if excess > 0 else "within"
    return f"{text}, {side} its {measure} of {amount(name, bound)}"


def place(source: Source) -> str:
    return f"{source.file}:{source.line}" if source.file else f"{source.topic} offset {source.offset}"
