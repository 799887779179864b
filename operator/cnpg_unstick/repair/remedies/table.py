"""The causes that are repaired, and by what."""

from collections.abc import Mapping

from cnpg_unstick.model.finding import Finding
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Reason
from cnpg_unstick.repair.plan import NoPlan, Plan
from cnpg_unstick.repair.remedies.blocking_job import DeleteBlockingJob
from cnpg_unstick.repair.remedies.full_disk import GrowFullPVCs
from cnpg_unstick.repair.remedies.paused_replay import ResumeReplay
from cnpg_unstick.repair.remedies.remedy import Remedy
from cnpg_unstick.repair.remedies.split import EndSplit
from cnpg_unstick.repair.remedies.stranded import ReplaceStranded
from cnpg_unstick.repair.remedies.supervised import SwitchOverWhenAllowed
from cnpg_unstick.repair.remedies.wal_gone import RebuildStandby

REMEDIES: Mapping[Reason, Remedy] = {
    Reason.CONFIGURATION_SPLIT: EndSplit(),
    Reason.OUTDATED_POD_BROKEN: ReplaceStranded(),
    Reason.POD_STRANDED: ReplaceStranded(),
    Reason.JOB_BLOCKS_PRIMARY: DeleteBlockingJob(),
    Reason.REPLAY_PAUSED: ResumeReplay(),
    Reason.DISK_FULL: GrowFullPVCs(),
    Reason.STANDBY_WAL_REMOVED: RebuildStandby(),
    Reason.SUPERVISED_SWITCHOVER: SwitchOverWhenAllowed(),
}


def make_plan(snapshot: Snapshot, finding: Finding) -> Plan | NoPlan:
    if snapshot.cluster.is_replica:
        return NoPlan(
            "A replica cluster is never repaired: nothing shows whether its standbys are keeping up."
        )
    return REMEDIES[finding.reason].plan(Plan(finding.reason, (), (snapshot,)), finding)
