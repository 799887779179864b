"""A mark is a delayed deletion. Ours must not outlive the proof that it rests on."""

from cnpg_unstick.cnpg.unrecoverable import is_overdue, marked_by_us_at
from cnpg_unstick.diagnosis.rebuild import has_sound_primary
from cnpg_unstick.model.instance import Instance
from cnpg_unstick.model.snapshot import Snapshot


def our_marks(snapshot: Snapshot) -> list[Instance]:
    """The pods with a mark of ours that the operator has not acted on."""
    return [pod for pod in snapshot.instances if marked_by_us_at(pod) and not pod.terminating]


def marks_to_take_back(snapshot: Snapshot) -> list[Instance]:
    """No opt-in, pause or guard stands in the way of that, as it only keeps something from happening."""
    return [
        pod
        for pod in our_marks(snapshot)
        if pod is snapshot.primary or not has_sound_primary(snapshot) or is_overdue(pod, snapshot)
    ]
