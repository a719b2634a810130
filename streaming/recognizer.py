"""What is loaded once and shared by every stream."""

from collections.abc import Callable

from beamscribe.devices import Array, open_audio
from beamscribe.devices.demo import DEMO_SCENE
from beamscribe.models.acoustic import AcousticModel
from beamscribe.models.features import RATE
from beamscribe.streaming.recognition.executors import Executor, Inline
from beamscribe.streaming.settings import Settings, StreamSettings
from beamscribe.streaming.stream import Stream


def load_model(settings: Settings) -> AcousticModel:
    """The model that the settings name. The first use of Parakeet fetches and converts it."""
    from beamscribe.models.parakeet import Parakeet, default_cache, obtain

    return Parakeet(obtain(settings.model, settings.cache or default_cache()), settings.threads)


class Recognizer:
    """Without `settings`, it takes the defaults and the environment's `BEAMSCRIBE_` variables."""

    def __init__(self, settings: Settings | None = None, model: AcousticModel | None = None) -> None:
        self.settings = settings or Settings.load()
        self.model = model or load_model(self.settings)

    def stream(
        self,
        array: Array | None = None,
        rate: int = RATE,
        channels: int | None = None,
        *,
        settings: StreamSettings | None = None,
        executor: Executor | None = None,
        wake: Callable[[], None] = lambda: None,
        live: bool = False,
    ) -> Stream:
        """A stream for audio with `channels` channels: by default the array's, or one.

        The model runs inside `feed`, unless `executor` is a `Scheduler`. Then `feed` never waits for it,
        and `wake` is called from the scheduler's thread when `poll` has something to give. A `live` stream
        refuses settings that read ahead.
        """
        if channels is None:
            channels = array.num_channels if array else 1
        settings = settings or self.settings.for_stream()
        if live and settings.subtraction in ("offline", "past-and-present"):
            raise InputError(
                f"subtraction={settings.subtraction} reads ahead, so it is for files. Use `online`."
            )
        return Stream(self.model, settings, array, rate, channels, executor or Inline(), wake)

    def warm_up(self) -> None:
        """Compile or load every kernel and run the model once, so that the first utterance is not slow."""
        with open_audio(DEMO_SCENE) as scene:
            stream = self.stream(Array.preset("circular8"), settings=StreamSettings(partials=False))
            stream.feed(scene.read(2 * RATE))
        stream.finish()
