"""Where and when a model's work is done."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Protocol

from beamscribe.models.acoustic import Scores, ScoringJob


class Ticket:
    """A job that runs in the caller's thread when its result is first asked for."""

    def __init__(self, job: ScoringJob) -> None:
        self._job, self._finished = job, threading.Event()
        self._outcome: Scores | Exception | None = None
        self.cancelled = False

    def run(self) -> None:
        try:
            self._outcome = None if self.cancelled else self._job.run()
        except Exception as error:  # It belongs to the stream that asked, not to the worker's thread.
            self._outcome = error
        self._finished.set()

    def cancel(self) -> None:
        self.cancelled = True
        self._job.cancel()

    def done(self) -> bool:
        if not self._finished.is_set():
            self.run()
        return True

    def result(self) -> Scores | None:
        """Wait for the scores. They are None if the job was cancelled or dropped."""
        self.done()
        self._finished.wait()
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome


class Executor(Protocol):
    def submit(self, job: ScoringJob, *, required: bool, on_done: Callable[[], None]) -> Ticket:
        """A job that is not `required` may be dropped. `on_done` is called if it ends in another thread."""


class Inline:
    """For files: nothing runs unless it is needed, and nothing is dropped."""

    def submit(self, job: ScoringJob, *, required: bool, on_done: Callable[[], None]) -> Ticket:
        return Ticket(job)


class _Queued(Ticket):
    def __init__(self, job: ScoringJob, required: bool, on_done: Callable[[], None]) -> None:
        super().__init__(job)
        self.required, self.on_done = required, on_done

    def done(self) -> bool:
        return self._finished.is_set()


class Scheduler:
    """For live audio: one worker thread, shared by all streams. Required jobs go first, and stop a partial."""

    def __init__(self) -> None:
        self._required: deque[_Queued] = deque()
        self._optional: deque[_Queued] = deque()
        self._running: _Queued | None = None
        self._changed = threading.Condition()
        self._closed = False
        self._worker = threading.Thread(target=self._work, name="scoring", daemon=True)
        self._worker.start()

    def submit(self, job: ScoringJob, *, required: bool, on_done: Callable[[], None]) -> Ticket:
        ticket = _Queued(job, required, on_done)
        with self._changed:
            if self._closed:
                raise RuntimeError("The scheduler is closed.")
            (self._required if required else self._optional).append(ticket)
            if required and self._running and not self._running.required:
                self._running.cancel()
            self._changed.notify()
        return ticket

    def close(self) -> None:
        """Finish what has been submitted, and stop."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._worker.join()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._running = None
                self._changed.wait_for(lambda: self._required or self._optional or self._closed)
                if not (queue := self._required or self._optional):
                    return
                ticket = self._running = queue.popleft()
            ticket.run()
            ticket.on_done()
