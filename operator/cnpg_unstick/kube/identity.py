"""What we show the API server: a credential, and the user to act as."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

from cnpg_unstick.kube.kubeconfig import Entry

_EARLY = timedelta(minutes=1)  # a write never renews, so a token must outlast the read before it


@dataclass(frozen=True, slots=True)
class Credential:
    authorization: str | None = field(default=None, repr=False)
    key_pair: bytes = field(default=b"", repr=False)  # the certificate and its key, as PEM
    expires_at: datetime | None = None

    @property
    def is_stale(self) -> bool:
        return self.expires_at is not None and self.expires_at - _EARLY <= datetime.now(UTC)


def checked_token(token: str, source: Entry) -> str:
    if not token.isprintable():
        raise source.refusal("the token holds a line break or another control character")
    return token


def key_pair(certificate: bytes, key: bytes, source: Entry) -> bytes:
    if not (certificate and key):
        raise source.refusal("a client certificate and its key must be given together")
    return certificate + b"\n" + key


def impersonation(user: Entry) -> Iterator[tuple[str, str]]:
    """The headers for `as` and its companions."""
    extra = user.part("as-user-extra")
    more = [("Impersonate-Group", group) for group in user.texts("as-groups")]
    more += [("Impersonate-Uid", uid) for uid in [user.text("as-uid")] if uid]
    more += [(f"Impersonate-Extra-{quote(str(k), safe='')}", v) for k in extra.fields for v in extra.texts(k)]
    if more and not user.text("as"):
        raise user.refusal("as-groups, as-uid and as-user-extra need a user to act as, from as or --as")
    for header, value in [("Impersonate-User", user.text("as")), *more] if user.text("as") else ():
        if not value.isprintable():
            raise user.refusal(f"the value for {header} holds a control character")
        yield header, value
