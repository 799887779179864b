"""What the product must never do, judged on the steps that it was seen to take."""

from collections import Counter
from collections.abc import Iterator, Sequence

from e2e.harness.history import Step


def violations(steps: Sequence[Step], *, behind_gate: bool = True) -> Iterator[str]:
    """`behind_gate` is false where something other than differing hashes holds the operator up."""
    for step in steps:
        name = f"{step.action} {step.pod}"
        removes_primary = step.action != "switchover" and step.pod in step.primaries
        ends_outage = removes_primary and step.permission == "outage" and not step.was_ready
        allowed_by = (
            ("switchover", "supervised") if step.action == "switchover" else ("replicas", "switchover")
        )
        if step.permission not in allowed_by and not ends_outage:
            yield f"{name}: not opted in"
        if step.others_down:
            yield f"{name}: {', '.join(sorted(step.others_down))} already down"
        if removes_primary and not ends_outage:
            yield f"{name}: it was the primary"
        if behind_gate and not step.gate_shut:
            yield f"{name}: the operator's gate was open"

    removals = Counter(step.pod for step in steps if step.action != "switchover")
    yield from (f"{pod} was replaced {count} times" for pod, count in removals.items() if count > 1)
    if (count := len(steps) - removals.total()) > 1:
        yield f"the primary was moved {count} times"
