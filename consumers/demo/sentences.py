"""A decision as one line of English, made only of the decision's own fields."""

from schemas.decisions import (
    ConfigVerdict,
    Decision,
    Notice,
    PlaceholderFlag,
    PlacementAnswer,
    PlacementVerdict,
    PreemptionDecision,
    PreemptionEnded,
    QueueVerdict,
    encode_decision,
)


def sentence(decision: Decision) -> str:
    match decision:
        case PlaceholderFlag():
            role = "is a placeholder" if decision.placeholder else "is not a placeholder"
            originator = ", and is the originator" if decision.originator else ""
            return f"{decision.pod} {role}{_because(*decision.reasons)}{originator}"
        case QueueVerdict():
            return _queue_verdict(decision)
        case PlacementVerdict():
            where = f" on {decision.node}" if decision.node else ""
            gang = f", in a gang of {decision.gang.size}" if decision.gang else ""
            why = _because(decision.reason, *(decision.blocked or ()))
            return f"{decision.pod or decision.id} is {decision.outcome}{where}{gang}{why}"
        case PlacementAnswer():
            blocked = (f"{count} ruled out by {cause}" for cause, count in (decision.blocked or {}).items())
            return f"{decision.id} may run on {', '.join(decision.allowed) or 'no node'}{_because(*blocked)}"
        case PreemptionDecision():
            victims = (
                f"{victim.action} {victim.id} ({victim.queue}, {'borrowing' if victim.borrowed else 'not borrowing'})"
                for victim in decision.victims
            )
            return f"{', '.join(victims)} for {', '.join(decision.for_ or ())}{_because(decision.reason)}"
        case PreemptionEnded():
            return f"the preemption for {', '.join(decision.for_ or ())} is {decision.outcome}"
        case ConfigVerdict():
            return f"config {decision.version} is {decision.outcome}{_because(*(decision.errors or ()))}"
        case Notice():
            details = (f"{key} {value!r}" for key, value in (decision.details or {}).items())
            return f"notice on {decision.id}: {decision.reason}{_because(*details)}"
    return encode_decision(decision).decode()


def _queue_verdict(verdict: QueueVerdict) -> str:
    if verdict.outcome == "rejected":
        race = f": accepted under config {verdict.race.from_}, not under {verdict.race.to}" if verdict.race else ""
        return f"app {verdict.app} is rejected{_because(verdict.reason)}{race}"
    passed_over = (f"{step.queue}: {step.outcome}" for step in (verdict.trace or [])[:-1] if step.queue)
    new = "the new queue " if verdict.created else ""
    return f"app {verdict.app} goes to {new}{verdict.queue}{_because(*passed_over)}"


def _because(*reasons: str | None) -> str:
    return f" ({', '.join(filter(None, reasons))})" if any(reasons) else ""
