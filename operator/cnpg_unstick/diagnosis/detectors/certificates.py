"""Certificates that are near their end, past it, or signed by a CA that is gone."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from cnpg_unstick.cnpg import phases
from cnpg_unstick.cnpg.authority import replaced_ca
from cnpg_unstick.diagnosis.certificates import NOTICE, end_of, near_their_end
from cnpg_unstick.diagnosis.detector import OPERATOR_LOG, detector
from cnpg_unstick.diagnosis.evidence import certificate_refused, proven_by, quote_operator, quote_phase_reason
from cnpg_unstick.model.advice import Advice, advise, offer
from cnpg_unstick.model.cluster import Certificate
from cnpg_unstick.model.commands import (
    IN_GIT_TOO,
    RESUMES_OPERATOR,
    change,
    operator_logs,
    patch_spec,
    reload,
)
from cnpg_unstick.model.finding import AtOnce, Finding, Since, pod_ref
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.text import listed
from cnpg_unstick.model.verdict import Confidence, Reason, Ref

_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
# The operator's own name for each Secret, after the Cluster's.
_OWN_SUFFIXES = {
    "serverCASecret": "-ca",
    "clientCASecret": "-ca",
    "serverTLSSecret": "-server",
    "replicationTLSSecret": "-replication",
}


@detector(without_pods=True, when_quiet=True)
def expired(snapshot: Snapshot) -> Iterator[Finding]:
    if not (over := _those_that_stop_the_operator(snapshot)):
        return
    cut_off = [each.name for each in snapshot.standbys if each.up and snapshot.is_connected(each) is False]
    yield Finding(
        reason=Reason.CERTIFICATE_EXPIRED,
        subject=Ref("Secret", over[0].secret),
        confidence=Confidence.PROVEN,
        onset=Since(over[0].expires_at),
        message=f"{_named(over)} expired. The operator's loop stops there, so it neither fails over nor creates a "
        "pod. A standby or a client that verifies it cannot connect again.",
        evidence=(
            *(end_of(snapshot, each) for each in over),
            *quote_phase_reason(snapshot),
            *((f"Not streaming: {listed(cut_off)}.",) if cut_off else ()),
        ),
        advice=_renewal(snapshot, over),
        explains=(snapshot.ref, *map(pod_ref, cut_off)),
    )


def _those_that_stop_the_operator(snapshot: Snapshot) -> list[Certificate]:
    cluster = snapshot.cluster
    is_stopped = cluster.phase in phases.INVALID and "certificate has expired" in cluster.phase_reason
    return [each for each in cluster.certificates if is_stopped and each.expires_at <= snapshot.now]


def _named(certificates: Sequence[Certificate]) -> str:
    names = listed(each.secret for each in certificates)
    return (
        f"The certificates in Secrets {names} have"
        if certificates[1:]
        else f"The certificate in Secret {names} has"
    )


@detector(when_quiet=True)
def expiring(snapshot: Snapshot) -> Iterator[Finding]:
    stopping = _those_that_stop_the_operator(snapshot)
    if not (ending := [each for each in near_their_end(snapshot) if each not in stopping]):
        return
    first = ending[0]
    who = (
        "spec.certificates names it, so the operator never renews it"
        if first.named_in
        else "The operator should have renewed it"
    )
    yield Finding(
        reason=Reason.CERTIFICATE_EXPIRING,
        subject=Ref("Secret", first.secret),
        confidence=Confidence.PROVEN,
        onset=AtOnce(max(first.expires_at, _LONG_AGO) - NOTICE),
        message=f"{end_of(snapshot, first)} Past that, standbys and clients that verify it cannot connect again, and "
        "the operator stops failing over.",
        evidence=(f"{who}.", *(end_of(snapshot, each) for each in ending[1:])),
        advice=_renewal(snapshot, ending),
    )


def _renewal(snapshot: Snapshot, ending: Sequence[Certificate]) -> Advice:
    cluster, named = snapshot.cluster, [each for each in ending if each.named_in]
    if not named:
        return advise("See why the operator does not renew it.", operator_logs(snapshot.operator))
    renew = f"Renew {listed(each.secret for each in named)} with whatever issued it. When that is done, have it loaded."
    fields = {field: each.secret for each in cluster.certificates for field in each.named_in}
    # The operator could issue nothing that the owner's other certificates trust, so it gets all or none.
    if any(secret != cluster.name + _OWN_SUFFIXES[field] for field, secret in fields.items()):
        return offer(renew, reload(cluster))
    return offer(
        "These are the operator's own names. If it made those Secrets, take them out of spec.certificates, and it "
        f"renews them. {IN_GIT_TOO}",
        patch_spec(cluster, RESUMES_OPERATOR, certificates=dict.fromkeys(sorted(fields))),
    ) + offer(f"If it did not: {renew}", reload(cluster))


@detector(confirms_with=OPERATOR_LOG, without_pods=True, when_quiet=True)
def ca_replaced(snapshot: Snapshot) -> Iterator[Finding]:
    """Open connections hide it, so all looks well until the operator or a standby needs a new one."""
    if not (replacement := replaced_ca(snapshot.cluster, snapshot.now)):
        return
    ca, stale = replacement.ca, [each.secret for each in replacement.left_behind]
    refusal = certificate_refused(snapshot)
    cut_off = [each.name for each in snapshot.standbys if not snapshot.is_connected(each)]
    yield Finding(
        reason=Reason.CA_REPLACED,
        subject=Ref("Secret", ca.secret),
        confidence=proven_by(refusal),
        onset=AtOnce(),
        message=f"Secret {ca.secret} {'holds' if refusal else 'seems to hold'} a new CA, and {listed(stale)} are still "
        "signed by the old one. On a new connection, neither the operator nor a standby trusts an instance. There is "
        "then no failover, and no rollout.",
        evidence=(
            *(end_of(snapshot, each) for each in (ca, *replacement.left_behind)),
            *quote_operator(snapshot, refusal),
        ),
        advice=advise(
            "Remove no pod. Clients that keep a copy of the CA, or a certificate from it, need a new one. For a "
            f"Pooler, delete Secret {snapshot.cluster.name}-pooler afterwards. Delete the two certificates, and the "
            "operator issues them again with no restart.",
            change(RESUMES_OPERATOR, "delete", "secret", *stale),
        ),
        explains=(snapshot.ref, *map(pod_ref, cut_off)),
    )
