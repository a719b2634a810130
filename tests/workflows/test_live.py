import contextlib
import re
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from beamscribe.streaming import Scheduler
from beamscribe.workflows.live import MAX_LAG, Pump
from support.audio import CIRCLE, MEETING, RATE, meeting, text
from support.programs import eventually


def test_a_live_source_skips_what_a_stalled_model_cannot_take_and_then_recovers(parakeet):
    pieces, released = np.array_split(meeting(), 40), threading.Event()
    arriving = iter(3 * pieces)
    source = SimpleNamespace(rate=RATE, start=lambda: None, read=lambda: next(arriving, None))
    with contextlib.closing(Scheduler()) as scheduler:
        scheduler.submit(SimpleNamespace(run=lambda: released.wait(60)), required=True, on_done=lambda: None)
        stream = parakeet.stream(CIRCLE, executor=scheduler)
        pump = Pump(source, stream)
        events = [event for _ in 2 * pieces for event in pump.step()]
        backlog, skipped_from = stream.backlog, stream.seconds
        released.set()
        while not pump.ended:
            eventually(lambda: events.extend(stream.poll()) or not stream.is_waiting)
            events.extend(pump.step())
        events.extend(stream.finish())
    (warning,) = (event for event in events if event.type == "warning")
    interval = [float(time) for time in re.findall(r"([\d.]+) s", warning.message)]
    assert MAX_LAG < backlog < MAX_LAG + 1.5
    assert interval == pytest.approx([skipped_from, 2 * len(meeting()) / RATE], abs=0.01)
    assert text(events).endswith(MEETING)
