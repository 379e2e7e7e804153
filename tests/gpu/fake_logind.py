"""logind's part in a suspend, on a private bus."""

import asyncio
import os
import select
import subprocess
import threading
from contextlib import contextmanager

from dbus_fast import Message, Variant
from dbus_fast.aio import MessageBus

_BUS = """<busconfig><listen>unix:path={}</listen><auth>EXTERNAL</auth><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>"""


class Logind:
    def __init__(self, address, loop):
        self.address = address
        self.delay_s = 60
        self.asked = []
        self._locks = []
        self._loop = loop
        self._bus = self._wait(self._connect())

    @property
    def delayed(self):
        """A lock is a pipe, and ends when every copy of its writing end is closed."""
        return any(not select.select([lock], [], [], 0)[0] for lock in self._locks)

    def prepare_for_sleep(self, sleeping):
        path, manager = "/org/freedesktop/login1", "org.freedesktop.login1.Manager"
        self._wait(
            self._send(Message.new_signal(path, manager, "PrepareForSleep", "b", [sleeping]))
        )

    def close(self):
        self._loop.call_soon_threadsafe(self._bus.disconnect)
        for lock in self._locks:
            os.close(lock)

    async def _connect(self):
        bus = await MessageBus(self.address, negotiate_unix_fd=True).connect()
        bus.add_message_handler(self._answer)
        await bus.request_name("org.freedesktop.login1")
        return bus

    def _answer(self, call):
        if call.member == "Get" and call.body[1] == "InhibitDelayMaxUSec":
            return Message.new_method_return(call, "v", [Variant("t", int(self.delay_s * 1e6))])
        if (call.member, call.signature) != ("Inhibit", "ssss"):
            return None
        ours, theirs = os.pipe()
        self.asked.append(call.body)
        self._locks.append(ours)
        sent = self._bus.send(Message.new_method_return(call, "h", [0], [theirs]))
        sent.add_done_callback(lambda _: os.close(theirs))
        return True

    async def _send(self, message):
        await self._bus.send(message)

    def _wait(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


@contextmanager
def running(socket):
    (config := socket.with_suffix(".conf")).write_text(_BUS.format(socket))
    command = "dbus-daemon", f"--config-file={config}", "--nofork", "--print-address"
    loop = asyncio.new_event_loop()
    (thread := threading.Thread(target=loop.run_forever)).start()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as bus:
        try:
            logind = Logind(bus.stdout.readline().strip(), loop)
            yield logind
            logind.close()
        finally:
            bus.terminate()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()
