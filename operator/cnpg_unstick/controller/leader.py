"""Leader election on a Lease. No wall clock is compared across machines."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

from cnpg_unstick.controller.logs import Complaints, log
from cnpg_unstick.kube.api import Api, ApiError, Json, get_if_there
from cnpg_unstick.kube.effects import Effects
from cnpg_unstick.kube.resources import LEASES
from cnpg_unstick.model.timings import Timings
from cnpg_unstick.model.units import format_time
from cnpg_unstick.sources.controllers import LEADER_LEASE


class Elector:
    def __init__(self, api: Api, effects: Effects, namespace: str, identity: str, timings: Timings) -> None:
        self._api, self._effects, self._timings = api, effects, timings
        self._namespace, self._identity = namespace, identity
        self._lease: Json | None = None
        self._changed_at = 0.0
        self._leads_until = float("-inf")
        self._terms = 0  # a lapse ends a term, even one that the renewal on its way then makes good

    def is_leading(self) -> bool:
        """Asked before every write. It turns false by itself, also in a process that was frozen."""
        return self._api.monotonic() < self._leads_until

    async def run(self, on_elected: Callable[[], None]) -> NoReturn:
        complaints, announced = Complaints(), None
        while True:
            if announced and not self.is_leading():
                log.warning("no longer the leader")
                announced = None
            try:
                async with asyncio.timeout(self._timings.renew_deadline_seconds):
                    await self.campaign()
                complaints.clear("lease")
            except (ApiError, TimeoutError) as error:
                complaints.add("lease", "cannot take or renew the leader Lease", str(error) or "no answer")
            if self.is_leading() and announced != self._terms:
                log.info("leading", identity=self._identity)
                announced = self._terms
                on_elected()
            await asyncio.sleep(self._timings.lease_retry_seconds)

    async def campaign(self) -> None:
        if not self.is_leading() and not await self._is_free():
            return
        sent_at = self._api.monotonic()
        try:
            self._lease = await self._effects.store_leader_lease(self._with_holder(self._identity))
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            self._leads_until = float("-inf")  # it is no longer as we left it
        else:
            self._terms += not self.is_leading()
            self._leads_until = sent_at + self._timings.renew_deadline_seconds

    async def _is_free(self) -> bool:
        lease = await get_if_there(self._api, LEASES.path(self._namespace, LEADER_LEASE))
        if lease != self._lease:
            # Also when it was deleted under a leader, who has yet to notice.
            self._lease, self._changed_at = lease, self._api.monotonic()
        unchanged_for = self._api.monotonic() - self._changed_at
        if lease is None:
            return not self._changed_at or unchanged_for > self._timings.renew_deadline_seconds
        holder = lease.get("spec", {}).get("holderIdentity")
        return holder in (None, "", self._identity) or unchanged_for > self._timings.lease_seconds

    async def resign(self) -> None:
        """Lets the other replica take over at once."""
        if self.is_leading():
            self._leads_until = float("-inf")
            self._lease = await get_if_there(self._api, LEASES.path(self._namespace, LEADER_LEASE))
            if self._lease and self._lease["spec"].get("holderIdentity") == self._identity:
                await self._effects.store_leader_lease(self._with_holder(""))

    def _with_holder(self, holder: str) -> Json:
        lease = self._lease or {"metadata": {"name": LEADER_LEASE, "namespace": self._namespace}}
        now = format_time(self._api.now(), precise=True)
        spec = {
            **lease.get("spec", {}),
            "renewTime": now,
            "leaseDurationSeconds": self._timings.lease_seconds,
        }
        if holder and spec.get("holderIdentity") != holder:
            spec |= {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec["holderIdentity"] = holder
        return {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": lease["metadata"],
            "spec": spec,
        }
