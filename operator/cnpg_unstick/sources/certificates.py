"""Reads when a Cluster's certificates expire. The operator has put that into the status, so no Secret is read."""

import re
from contextlib import suppress

from cnpg_unstick.model.cluster import Certificate
from cnpg_unstick.model.units import parse_time
from cnpg_unstick.sources.fields import Fields

_FIELDS = ("serverCASecret", "serverTLSSecret", "clientCASecret", "replicationTLSSecret")
_AS_GO_PRINTS_IT = re.compile(r"(\S{10}) (\S{8,18}) ([+-]\d\d)(\d\d) \S+")


def read_certificates(cluster: Fields) -> tuple[Certificate, ...]:
    named, found = cluster["spec"]["certificates"], []
    for secret, text in cluster["status"]["certificates"].mapping("expirations").items():
        parts = _AS_GO_PRINTS_IT.fullmatch(text)
        with suppress(ValueError):  # no other verdict depends on it
            expires_at = parse_time("{}T{}{}:{}".format(*parts.groups()) if parts else text)
            found.append(
                Certificate(secret, expires_at, tuple(f for f in _FIELDS if named.text(f) == secret))
            )
    return tuple(sorted(found, key=lambda each: (each.expires_at, each.secret)))
