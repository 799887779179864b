import asyncio
import time

import pytest

from cnpg_unstick.controller import queue
from cnpg_unstick.controller.queue import WorkQueue
from cnpg_unstick.controller.rate_limiter import RateLimiter


def passes_started(arrange, count, hanging=()):
    async def scenario():
        async def handle(key):
            started.append(key)
            if len(started) == count:
                done.set()
            if key in hanging:
                await asyncio.Event().wait()

        done, work = asyncio.Event(), WorkQueue(handle, lambda key: key.startswith("down"))
        await arrange(work)
        dispatcher = asyncio.create_task(work.run())
        await asyncio.wait_for(done.wait(), 30)
        dispatcher.cancel()
        await work.drain(0)

    started = []
    asyncio.run(scenario())
    return started


def test_a_repair_goes_first_then_a_change_and_a_routine_look_last(monkeypatch):
    async def arrange(work):
        work.add("routine", 0.002)
        await asyncio.sleep(0.01)
        work.add("changed")
        work.add("changed")
        work.add("repair", urgent=True)
        await asyncio.sleep(0.01)

    monkeypatch.setattr(queue, "_ROUTINE_AFTER", 0.001)
    assert passes_started(arrange, 3) == ["repair", "changed", "routine"]


@pytest.mark.parametrize("requests", [[(0, False), (9, True)], [(9, True), (0, False)]])
def test_a_repair_does_not_lose_its_urgency_to_an_earlier_look(requests):
    async def arrange(work):
        work.add("changed")
        for delay, urgent in requests:
            work.add("repair", delay, urgent=urgent)
        await asyncio.sleep(0.01)

    assert passes_started(arrange, 2) == ["repair", "changed"]


def test_a_pass_that_hangs_holds_up_only_its_own_cluster():
    async def arrange(work):
        work.add("hangs", urgent=True)
        await asyncio.sleep(0.01)
        for key in ("hangs", "a", "b"):
            work.add(key)

    assert passes_started(arrange, 3, hanging=["hangs"]) == ["hangs", "a", "b"]


def test_an_outage_goes_ahead_of_all_that_wait_even_if_its_look_is_routine(monkeypatch):
    async def arrange(work):
        for key in ("a", "b", "down"):
            work.add(key)
        work.add("down too", 0.002)
        await asyncio.sleep(0.01)

    monkeypatch.setattr(queue, "_ROUTINE_AFTER", 0.001)
    assert passes_started(arrange, 4) == ["down", "down too", "a", "b"]


def test_the_others_wait_for_an_outage_to_be_read_but_not_for_ever(monkeypatch):
    async def arrange(work):
        work.add("a")
        work.add("down")
        await asyncio.sleep(0.01)

    monkeypatch.setattr(queue, "_HEAD_START", 0.3)
    began = time.monotonic()
    assert passes_started(arrange, 2, hanging=["down"]) == ["down", "a"]
    assert time.monotonic() - began >= 0.3


def test_requests_beyond_the_rate_are_paid_for_by_waiting_and_idle_time_saves_up_little():
    rate_limiter = RateLimiter(per_second=100)
    for _ in range(60):
        rate_limiter.spend(now=1000)
    assert rate_limiter.seconds_to_wait(now=1000) == pytest.approx(0.5)
    assert rate_limiter.seconds_to_wait(now=1001) == 0


@pytest.mark.parametrize(("urgent", "counted"), [(False, 2), (True, 0)], ids=["a look", "a repair"])
def test_only_the_requests_of_a_pass_that_waited_in_line_slow_the_line_down(monkeypatch, urgent, counted):
    async def scenario():
        async def request():
            work.count_request()

        async def handle(_):
            await asyncio.gather(request(), request())
            done.set()

        done, work = asyncio.Event(), WorkQueue(handle, lambda _: False)
        dispatcher = asyncio.create_task(work.run())
        work.add("shop/pg", urgent=urgent)
        await asyncio.wait_for(done.wait(), 30)
        await request()  # as for the Lease
        dispatcher.cancel()

    spent = []
    monkeypatch.setattr(RateLimiter, "spend", lambda _, now: spent.append(now))
    asyncio.run(scenario())
    assert len(spent) == counted
