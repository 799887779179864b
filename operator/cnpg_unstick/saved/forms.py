"""Tells what a file is from the look of it, without parsing it."""

import re

LOG_ENDINGS = (".log", ".jsonl")
KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")

_UNPACK = "Unpack it, and pass the folder"
_AS_YAML = "Pass the objects themselves, as from kubectl get -o yaml, or a bundle from explain --save"
_BINARY = (
    (rb"\x1f\x8b", "a gzip file, such as a .tar.gz", _UNPACK),
    (rb".{257}ustar(?:\0|  \0)", "a tar archive", _UNPACK),
    (rb"PK\x03\x04", "a zip within a zip", _UNPACK),
    (rb"BZh[1-9]1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a", "an archive, but no zip", _UNPACK),
    (rb"\x89PNG|\xff\xd8\xff|%PDF-", "a picture or a PDF", _AS_YAML),
)
_FOR_PEOPLE = (
    (r"^ *Name: +\S+\n *(?:Namespace|Labels):", "the text of kubectl describe"),
    (r"^ *Cluster Summary", "the text of kubectl cnpg status"),
    (r"^ *(?:NAMESPACE +)?NAME {2,}[A-Z]+ ", "a table from kubectl get"),
)
_OBJECT = re.compile(r'^[ \t{\[-]*"?(?:apiVersion|kind)"?:', re.MULTILINE)
_LOG = re.compile(r'[{,] ?"(?:level|msg)":')
_INDENTED_LOG = re.compile(r'[\s\[]*\{\n(?:.*\n)*?[ \t]{1,4}"msg": ')  # as jq prints it
# A Cluster's manifest, anything that an API server gave, or a file of a bundle.
_BEARS_ON_A_VERDICT = re.compile(
    r"""postgresql\.cnpg\.io|UnstickBundle|instanceManagerVersion
    | \bkind"?:\s*["']?(?:Cluster|List)\b | \b(?:resourceVersion|involvedObject)"?:""",
    re.VERBOSE,
)


def is_log(name: str, head: str) -> bool:
    """Objects may be saved as JSON lines too, and a manifest may quote a line of a log."""
    if _INDENTED_LOG.match(head):
        return True
    return bool(name.lower().endswith(LOG_ENDINGS) or _LOG.search(head[:200])) and not _OBJECT.search(head)


def is_kustomization(name: str) -> bool:
    return name in KUSTOMIZATIONS


def bears_on_a_verdict(text: str) -> bool:
    return _BEARS_ON_A_VERDICT.search(text) is not None


def why_not_text(data: bytes) -> str | None:
    known = (f"this is {what}. {cure}" for start, what, cure in _BINARY if re.match(start, data, re.DOTALL))
    return next(known, None)


def why_not_objects(text: str) -> str | None:
    if _OBJECT.search(text):
        return None
    known = (what for look, what in _FOR_PEOPLE if re.search(look, text, re.MULTILINE))
    return next((f"this is {what}, which leaves too much out. {_AS_YAML}" for what in known), None)
