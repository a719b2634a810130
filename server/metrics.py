"""Prometheus metrics, and the watch on the model's worker."""

import time
from collections.abc import Callable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from beamscribe.models.acoustic import Scores, ScoringJob
from beamscribe.streaming import Scheduler
from beamscribe.streaming.recognition.executors import Ticket

HUNG_SECONDS = 60.0


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.streams = Gauge("beamscribe_streams", "Open streams.", registry=registry)
        self.followers = Gauge("beamscribe_followers", "Followers of rooms.", registry=registry)
        self.backlog = Gauge("beamscribe_backlog_seconds", "Speech that waits for the model.", registry=registry)
        self.audio = Counter("beamscribe_audio_seconds", "Audio taken in.", registry=registry)
        self.busy = Counter("beamscribe_busy_seconds", "Time at work, by stage.", ["stage"], registry=registry)
        self.warnings = Counter("beamscribe_warnings", "Warnings, by code.", ["code"], registry=registry)
        self.delay = Histogram(
            "beamscribe_final_delay_seconds",
            "Audio that arrived between a final's last word and the final.",
            buckets=(0.25, 0.5, 0.75, 1, 1.5, 2, 4, 8),
            registry=registry,
        )
        self.warnings.labels("audio_lost")
        self.front_end, self.model = self.busy.labels("front_end"), self.busy.labels("model")


class WatchedScheduler(Scheduler):
    """Times each job, and knows when one has hung."""

    def __init__(self, metrics: Metrics) -> None:
        super().__init__()
        self.metrics = metrics
        self.busy_since: float | None = None

    @property
    def is_hung(self) -> bool:
        return (since := self.busy_since) is not None and time.monotonic() - since > HUNG_SECONDS

    def submit(self, job: ScoringJob, *, required: bool, on_done: Callable[[], None]) -> Ticket:
        return super().submit(_WatchedJob(job, self), required=required, on_done=on_done)


class _WatchedJob:
    def __init__(self, job: ScoringJob, scheduler: WatchedScheduler) -> None:
        self._job, self._scheduler = job, scheduler

    def run(self) -> Scores | None:
        began = self._scheduler.busy_since = time.monotonic()
        try:
            return self._job.run()
        finally:
            self._scheduler.metrics.model.inc(time.monotonic() - began)
            self._scheduler.busy_since = None

    def cancel(self) -> None:
        self._job.cancel()
