"""Carries a repair through from a terminal, and tells how it goes."""

import asyncio
import signal
from contextlib import suppress
from dataclasses import dataclass, field

from cnpg_unstick.cli.connect import describe
from cnpg_unstick.cli.exits import Exit
from cnpg_unstick.cli.terminal import Screen
from cnpg_unstick.execution.advance import Outcome, Repairer
from cnpg_unstick.execution.events import repair_events
from cnpg_unstick.kube.api import ApiError
from cnpg_unstick.model.advice import offer
from cnpg_unstick.model.commands import set_policy
from cnpg_unstick.model.policy import Scope
from cnpg_unstick.model.record import Stage
from cnpg_unstick.model.snapshot import Snapshot
from cnpg_unstick.model.verdict import Repairing, State
from cnpg_unstick.repair.marks import our_marks
from cnpg_unstick.repair.vetting import vet
from cnpg_unstick.sources.live import NoSuchClusterError


async def follow(repairer: Repairer, shown: Snapshot, screen: Screen) -> Exit:
    follower = _Follower(repairer, shown, screen, began=repairer.reader.api.monotonic())
    repairer.stopping = follower.interrupted.is_set
    with suppress(NotImplementedError):  # on Windows
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, follower.interrupted.set)
        # A lost terminal is no wish to stop, least of all with the old primary still to be replaced.
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, lambda: None)
    work = asyncio.create_task(follower.run())
    try:
        return await asyncio.shield(work)
    except asyncio.CancelledError:  # Ctrl-C: the reconcile runs to its end, to take back any claim
        follower.interrupted.set()
        return await work
    finally:
        await follower.leave_no_mark()
        with suppress(ApiError):  # the hold then expires by itself
            await repairer.let_go(follower.last.record if follower.last else None, shown.cluster)


@dataclass
class _Follower:
    repairer: Repairer
    shown: Snapshot
    screen: Screen
    began: float
    last: Outcome | None = None
    interrupted: asyncio.Event = field(default_factory=asyncio.Event)
    _said: str = ""

    async def run(self) -> Exit:
        api, cluster = self.repairer.reader.api, self.shown.cluster
        timings, moved_at = self.repairer.reader.timings, api.monotonic()
        while not self.interrupted.is_set():
            out_of_patience = api.monotonic() - moved_at > timings.patience_seconds
            history = (self.last.snapshot if self.last else self.shown).history
            try:
                self.last = outcome = await self.repairer.advance(cluster.namespace, cluster.name, history)
            except NoSuchClusterError:
                return self._abandon("The Cluster or its Namespace was deleted.")
            except ApiError as error:
                if out_of_patience or error.will_recur:
                    raise
                if error.status != 409:
                    self._tell(f"{describe(error)} Trying again.")
                retry_after = error.retry_after
            else:
                if (result := await self._report(outcome, out_of_patience)) is not None:
                    return result
                if outcome.record and outcome.record.stage is Stage.ACTIVE and not outcome.step_error:
                    moved_at = api.monotonic()
                retry_after = outcome.retry_after
            with suppress(TimeoutError):
                await asyncio.wait_for(self.interrupted.wait(), max(timings.step_poll_seconds, retry_after))
        self._tell("Interrupted. A step that has begun finishes by itself; run this again to go on.")
        if (latest := self.last.snapshot if self.last else self.shown).policy.scopes:
            why = "The Cluster is opted in, so a controller may go on with it. To stop that too."
            self.screen.say(vet(latest, offer(why, set_policy(latest.cluster, "pause=true"))))
        return Exit.STALLED

    async def _report(self, outcome: Outcome, out_of_patience: bool) -> Exit | None:
        """None while there is reason to go on."""
        decision, verdict, record = outcome.decision, outcome.decision.verdict, outcome.record
        if outcome.snapshot.is_being_deleted:
            return self._abandon(verdict.message)
        if outcome.step_error:
            self._tell(f'"{decision.step}" was not confirmed: {outcome.step_error}.')
            return Exit.STALLED if out_of_patience else None
        if record and record.stage is Stage.ACTIVE:
            holder = record.holder if record.holder != self.repairer.actor.identity else None
            await self._announce(
                outcome, f"{verdict.repair_message}{f' ({holder} is at work.)' if holder else ''}"
            )
            return None
        if verdict.state is State.UNKNOWN:  # neither success nor failure, whatever the record says
            self._tell(verdict.message)
            return Exit.CANNOT_TELL if out_of_patience else None
        is_ours_to_end = verdict.state is State.WAITING and verdict.repairing in (
            Repairing.BLOCKED,
            Repairing.FAILED,
        )
        has_ended = verdict.state in (State.HEALTHY, State.WAITING) and not is_ours_to_end
        if has_ended or verdict.repairing is Repairing.SUCCEEDED:
            done = verdict.repair_message if verdict.repairing is Repairing.SUCCEEDED else ""
            await self._announce(outcome, f"{done} {verdict.state}: {verdict.message}".strip())
            return Exit.STALLED if record and record.is_open else Exit.FINE
        may_pass = verdict.state not in (State.STALLED, State.WAITING) or (
            verdict.repairing is Repairing.BLOCKED and decision.permitted
        )
        await self._announce(outcome, verdict.repair_message or verdict.message)
        if may_pass and not out_of_patience:
            return None
        if verdict.repairing is Repairing.NO_SAFE_REPAIR:  # it has run into another cause
            self._tell(f"The repair ends here. {verdict.message}")
        self.screen.say(verdict.advice)
        return Exit.STALLED

    async def leave_no_mark(self) -> None:
        """No controller may be there to take it back."""
        cluster = self.shown.cluster
        if Scope.REBUILD not in self.repairer.actor.allow:
            return
        try:
            bundle = await self.repairer.reader.core(cluster.namespace, cluster.name)
            snapshot = bundle.snapshot(self.repairer.reader.api.now())
            for pod in our_marks(snapshot):
                await self.repairer.effects.take_back_mark(snapshot, pod)
                self._tell(
                    f"The operator had not yet begun to discard {pod.name}, so its mark was taken back."
                )
        except NoSuchClusterError:
            return
        except ApiError as error:
            self._tell(f"{describe(error)} A standby may still be marked unrecoverable. Run this again.")

    def _abandon(self, cause: str) -> Exit:
        self._tell(f"{cause} The repair ends here.")
        return Exit.STALLED

    async def _announce(self, outcome: Outcome, message: str) -> None:
        if not self._tell(message):
            return
        for event in repair_events(outcome.decision.verdict, outcome.record):
            with suppress(ApiError):  # the trail in the Events is a courtesy, and needs no right of its own
                await self.repairer.effects.post_event(
                    self.shown.cluster, event.occasion, event.reason, event.message, warning=event.warning
                )

    def _tell(self, message: str) -> bool:
        is_new, self._said = message != self._said, message
        if is_new:
            self.screen.say(message, label=f"{self.repairer.reader.api.monotonic() - self.began:5.0f}s  ")
        return is_new
