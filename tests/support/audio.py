"""Speech for tests. It all comes from the bundled scenes, moved into other rooms where a test needs that."""

from functools import cache

import numpy as np
import soundfile
from scipy import signal

from beamscribe.devices import Array
from beamscribe.devices.demo import DEMO_SCENE, SPELLING_SCENE
from beamscribe.streaming import StreamSettings
from beamscribe.streaming.events import Final
from beamscribe.workflows.enhance import enhanced
from beamscribe.workflows.manifest import read_manifest
from beamscribe.workflows.simulation.rooms import Room
from beamscribe.workflows.simulation.sounds import at_level

RATE = 16_000
CIRCLE = Array.preset("circular8")
MEETING = (
    "good morning can you hear me over the noise of the fan yes and i am sitting on the other side of the "
    "table please turn on the kitchen light eight microphones are better than one"
)
NUMBER, DATE, ENTER, STOP = (
    "four one two three zero nine",
    "nineteen sixty seven",
    "enter two four five",
    "stop",
)
SPELLING = f"{NUMBER} {DATE} {ENTER} {STOP}"


@cache
def meeting():
    return soundfile.read(DEMO_SCENE, dtype="float32")[0]


@cache
def spelling():
    return soundfile.read(SPELLING_SCENE, dtype="float32")[0]


@cache
def sentences(scene=SPELLING_SCENE):
    """Each sentence of a scene as clean mono at unit level."""
    samples = soundfile.read(scene, dtype="float32")[0]
    mono = np.concatenate(list(enhanced([samples], CIRCLE, RATE, 8, StreamSettings())))
    said = read_manifest(scene.with_suffix(".jsonl"))[0].utterances
    return [at_level(mono[int((each.start - 0.1) * RATE) : int((each.end + 0.1) * RATE)], 0) for each in said]


def first_sentence():
    """The spelling scene up to just after NUMBER."""
    end = read_manifest(SPELLING_SCENE.with_suffix(".jsonl"))[0].utterances[0].end
    return spelling()[: int((end + 0.9) * RATE)]


def scene(seconds, *sources, array=CIRCLE, seed=0):
    """Each source is (start in seconds, mono sound, azimuth), in a fairly dry room with a little noise."""
    rng = np.random.default_rng(seed)
    room = Room(array, rng, t60=0.2)
    mix = 0.01 * rng.standard_normal((int(seconds * RATE), len(array.positions)))
    responses = {}
    for start, sound, azimuth in sources:
        response = responses.setdefault(azimuth, room.response(azimuth)[0])
        wet = signal.fftconvolve(sound[:, None], response / np.linalg.norm(response[:, 0]), axes=0)
        at = int(start * RATE)
        mix[at : at + len(wet)] += wet[: len(mix) - at]
    return (0.02 * mix).astype(np.float32)


def run(recognizer, samples, array=CIRCLE, rate=RATE, **settings):
    chosen = StreamSettings(partials=False).updated(settings)
    stream = recognizer.stream(array, rate, samples.shape[1] if samples.ndim > 1 else 1, settings=chosen)
    step = rate // 2
    return [e for at in range(0, len(samples), step) for e in stream.feed(samples[at : at + step])] + stream.finish()


def finals(events):
    return [event for event in events if isinstance(event, Final)]


def text(events):
    return " ".join(final.text for final in finals(events))


def codes(events):
    return [event.code for event in events if event.type in ("warning", "error")]


def pcm(samples):
    return np.rint(samples * 2**15).astype("<i2").tobytes()
