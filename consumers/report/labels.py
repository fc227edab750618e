"""What the report's own codes mean."""

from schemas import reasons

WAITS = {
    **reasons.REVOKED,
    **reasons.WAITING,
    "unreserved": "the scheduler dropped its reservation",
}

RACES = {
    "app_rejected": "app rejected",
    "app_mapped_again": "app mapped again",
    "hold_revoked": "hold revoked",
    "preemption_cancelled": "preemption cancelled",
}

DISAGREEMENTS = {
    "bound_elsewhere": "bound to another node than advised",
    "reserved_elsewhere": "reserved on another node than advised",
    "bound_while_waiting": "bound, though the advice was to wait",
    "bound_though_rejected": "bound, though it was rejected",
    "hold_expired": "not bound before its hold expired",
    "hold_declined": "the advised node was declined",
    "eviction_ignored": "its victims were still there at the deadline",
    "eviction_declined": "an eviction for it was declined",
    "node_overfilled": "bound to a node without room for it",
}
