"""A Hypothesis state machine around an event loop that moves only when a rule lets it."""

import asyncio

from hypothesis import settings
from hypothesis.stateful import RuleBasedStateMachine

SEEDED = settings(derandomize=True, deadline=None, max_examples=150, stateful_step_count=40)


class _Loop(asyncio.SelectorEventLoop):
    now = 0.0

    def time(self):
        return self.now


class Stepped(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.loop = _Loop()
        self.faults = []
        self.loop.set_exception_handler(lambda _, context: self.faults.append(context))

    def step(self, action=lambda: None, ticks=30):
        """Call `action` on the loop, and let it run for some ticks. A few leave a race open."""

        async def run():
            result = action()
            for _ in range(ticks):
                await asyncio.sleep(0)
            return result

        result = self.loop.run_until_complete(run())
        assert not self.faults
        return result

    def start(self, work, ticks=30):
        return self.step(lambda: asyncio.create_task(work), ticks)

    def teardown(self):
        for task in asyncio.all_tasks(self.loop):
            task.cancel()
        self.step()
        self.loop.close()
