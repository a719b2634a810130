"""Ctrl-C and SIGTERM."""

import signal
import threading


def stop_at_once() -> None:
    """Until there is speech to lose. Preparing the model is safe to kill, and slow to ask."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def stop_gently() -> threading.Event:
    """The first signal sets the event, so that the utterance in progress is delivered. The second kills."""
    stopped = threading.Event()

    def handle(*_: object) -> None:
        stop_at_once()
        stopped.set()

    signal.signal(signal.SIGINT, handle)
    signal.signal(signal.SIGTERM, handle)
    return stopped


async def signalled() -> None:
    import asyncio

    stopped = stop_gently()
    while not stopped.is_set():
        await asyncio.sleep(0.1)
