"""The release that `--to` names: what its manifest means for each Cluster, and what was checked against it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from cnpg_unstick.cnpg.releases import Version, judged_as
from cnpg_unstick.model.text import listed
from cnpg_unstick.preflight.crd import Misfit, Schema, misfits
from cnpg_unstick.preflight.operator_rights import Granted, MissingRight, Permission, missing_rights
from cnpg_unstick.preflight.prediction import Outlook, Prediction

_IN_TREE = "barmanObjectStore"
_TO_THE_PLUGIN = (
    "Move to the Barman Cloud plugin: install it, copy those settings into an ObjectStore, replace the field with "
    "the plugin in one change of the spec, and give each ScheduledBackup method: plugin. That change rolls the pods. "
    "See https://cloudnative-pg.io/plugin-barman-cloud/docs/migration/"
)
_ONLY_A_PART = (
    "A bundle holds only part of the spec, so the new CRD was not checked against all of it. "
    "Run this on the live Cluster, or on its manifest."
)
_MOST_NAMED = 8


class Unnumbered(Version):
    """A snapshot or a release candidate. It is later than every known release."""

    __slots__ = ()

    def __str__(self) -> str:
        return "(unnumbered)"


UNNUMBERED = Unnumbered(10**4, 0, 0)


@dataclass(frozen=True, slots=True, kw_only=True)
class NewRelease:
    version: Version
    file: str | None = None  # its manifest, which gives the rest
    spec: Schema | None = None  # of a Cluster
    permissions: frozenset[Permission] = frozenset()


@dataclass(frozen=True, slots=True)
class Coverage:
    """Each question completes "whether …"."""

    checked: tuple[str, ...]
    not_checked: tuple[str, ...]
    missing_rights: tuple[MissingRight, ...]
    is_in_doubt: bool


def with_release(prediction: Prediction, spec: object, release: NewRelease, *, is_whole: bool) -> Prediction:
    """`is_whole`: the spec was not redacted, as a bundle's is."""
    found = list(misfits(release.spec, spec)) if release.spec else []
    found = [each for each in found if is_whole or not each.refusal]
    lost_barman = any(each.path.endswith(_IN_TREE) and not each.refusal for each in found)
    if (places := list(_in_tree_barman(spec))) and not lost_barman:
        notice = f"It uses {listed(places)}, whose removal from CloudNativePG is announced. {_TO_THE_PLUGIN}"
        prediction = replace(prediction, notes=(*prediction.notes, notice))
    if found:
        return _stopped_by(found, prediction, release, lost_barman=lost_barman)
    if is_whole or not release.spec:
        return prediction
    if prediction.outlook is Outlook.SAFE:
        return replace(prediction, outlook=Outlook.UNKNOWN, message=_ONLY_A_PART)
    return replace(prediction, notes=(*prediction.notes, _ONLY_A_PART))


def _stopped_by(
    found: Sequence[Misfit], prediction: Prediction, release: NewRelease, *, lost_barman: bool
) -> Prediction:
    sentences = [f"The CRD in {release.file} does not fit this Cluster."]
    if dropped := [each.path for each in found if not each.refusal]:
        sentences.append(f"It would drop {_some(dropped)}.")
    if refused := [f"{each.path} ({each.refusal})" for each in found if each.refusal]:
        sentences.append(f"It would refuse {_some(refused)}.")
    if lost_barman:
        sentences.append(
            f"Without {_IN_TREE}, the Cluster can no longer write to that store or read from it."
        )
    cause = " ".join(sentences)
    way = _TO_THE_PLUGIN if lost_barman else "Change or remove each such field before you upgrade."
    if prediction.outlook is Outlook.WILL_STALL:
        return replace(prediction, notes=(f"{cause} {way}", *prediction.notes))
    doubts = [prediction.message] if prediction.outlook is Outlook.UNKNOWN else []
    return replace(
        prediction,
        outlook=Outlook.WILL_STALL,
        message=cause,
        ways_round=(way,),
        notes=(*doubts, *prediction.notes),
    )


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return listed([*names[:_MOST_NAMED], f"{more} more"] if more > 0 else names)


def _in_tree_barman(spec: object) -> Iterator[str]:
    if not isinstance(spec, dict):
        return
    if isinstance(backup := spec.get("backup"), dict) and backup.get(_IN_TREE):
        yield f"spec.backup.{_IN_TREE}"
    externals = spec.get("externalClusters")
    for index, external in enumerate(externals if isinstance(externals, list) else ()):
        if isinstance(external, dict) and external.get(_IN_TREE):
            yield f"spec.externalClusters[{index}].{_IN_TREE}"


def coverage_of(release: NewRelease, installed: Iterable[Granted] | str, *, live: bool) -> Coverage:
    """`installed`: the operators' rights, or why they are unknown."""
    no_file = "" if release.file else "give the release's manifest to --to"
    unread = installed if isinstance(installed, str) else ""
    unknown = "" if judged_as(release.version) else "this release is not known here"
    obstacles = {
        "anything in a Cluster today would stop a rollout": "",
        "old and new pods will agree on their configuration": unknown,
        "the new CRD keeps and accepts each field that a Cluster uses": (
            "" if release.spec else no_file or "the file has no CRD of Clusters"
        ),
        "the operator's installed rights cover the new ones": (
            unread if release.permissions else no_file or "the file has no ClusterRole"
        ),
        "the CRD's CEL rules and the new webhook accept each Cluster": "only the new release can run them",
    }
    granted = () if isinstance(installed, str) else installed
    missing = tuple(right for each in granted for right in missing_rights(release.permissions, each))
    return Coverage(
        checked=tuple(question for question, why in obstacles.items() if not why),
        not_checked=tuple(f"{question} ({why})" for question, why in obstacles.items() if why),
        missing_rights=missing,
        is_in_doubt=bool(unknown or missing or (live and release.permissions and unread)),
    )
