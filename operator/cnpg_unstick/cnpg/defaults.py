"""What the API server and the operator's webhook write into a spec unasked, up to the newest known release."""

import re

# By the end of the field's path. Any other defaults to false, zero or nothing.
_DEFAULTS = {
    f".{path}": value
    for path, _, value in (
        pair.partition("=")
        for pair in """
        podAntiAffinityType=preferred backup.target=prefer-standby online=true waitForArchive=true
        snapshotOwnerReference=none enablePDB=true plugin.enabled=true plugins.enabled=true logLevel=info
        connectionLimit=-1 ensure=present inherit=true protocol=tcp updateStrategy=patch action=replace
        reusePVC=true postgresGID=26 postgresUID=26 leaseDurationSeconds=15 releasedLeaseDurationSeconds=1
        renewDeadlineSeconds=10 retryPeriodSeconds=2 primaryUpdateMethod=restart
        primaryUpdateStrategy=unsupervised connectionTimeout=1000 requestTimeout=1000 isolationCheck.enabled=true
        highAvailability.enabled=true slotPrefix=_cnpg_ synchronizeReplicas.enabled=true updateInterval=30
        smartShutdownTimeout=180 startDelay=3600 stopDelay=1800 switchoverDelay=3600 resizeInUseVolumes=true
        encoding=utf8 localeCType=c localeCollate=c dataDurability=required
        customQueriesConfigMap.key=queries customQueriesConfigMap.name=cnpg-default-monitoring
        """.split()  # noqa: SIM905
    )
}


def is_default(path: str, value: object) -> bool:
    """Whether a field holds nothing that its owner chose."""
    if isinstance(value, dict):
        return all(is_default(f"{path}.{key}", each) for key, each in value.items())
    if isinstance(value, list):
        return all(is_default(path, each) for each in value)
    plain = re.sub(r"\[\d+]", "", path)
    defaults = [default for end, default in _DEFAULTS.items() if plain.endswith(end)]
    return value is None or str(value).lower() in (defaults or ("", "false", "0"))
