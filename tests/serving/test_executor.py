import asyncio
import threading

from shelfwise.serving.executor import RequestExecutor


def test_requests_behind_a_stuck_one_are_answered_once_each_while_it_is_stuck():
    executor, released, done = RequestExecutor(), threading.Event(), []

    def answer(number):
        done.append(number)
        return number

    async def requests():
        stuck = asyncio.create_task(executor.run(released.wait))
        await asyncio.sleep(0)
        answers = await asyncio.gather(*(executor.run(lambda n=n: answer(n)) for n in range(20)))
        assert not stuck.done()
        released.set()
        return answers, await stuck

    try:
        assert asyncio.run(asyncio.wait_for(requests(), 60)) == (list(range(20)), True)
    finally:
        released.set()
        executor.close()
    assert sorted(done) == list(range(20))
