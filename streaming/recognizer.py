"""What is loaded once and shared by every stream."""

from collections.abc import Callable, Sequence

from threadpoolctl import threadpool_limits

from beamscribe.devices import Array, InputError, open_audio
from beamscribe.devices.demo import DEMO_SCENE
from beamscribe.devices.text import read_text
from beamscribe.models.acoustic import AcousticModel, WindowModel
from beamscribe.models.features import RATE
from beamscribe.streaming.frontend import FrontEnd
from beamscribe.streaming.language import Language
from beamscribe.streaming.recognition.by_frame import FrameTranscriber
from beamscribe.streaming.recognition.by_window import WindowTranscriber
from beamscribe.streaming.recognition.executors import Executor, Inline
from beamscribe.streaming.settings import Settings, StreamSettings
from beamscribe.streaming.stream import Stream


def load_model(settings: Settings) -> AcousticModel:
    """The model that the settings name. The first use of Parakeet fetches and converts it."""
    from beamscribe.models.hmm import Hmm, find_hmm, read_lexicon

    if folder := find_hmm(settings.model):
        extra = read_lexicon(read_text(settings.lexicon), str(settings.lexicon)) if settings.lexicon else None
        return Hmm.load(folder, extra)
    if settings.lexicon:
        raise InputError("Parakeet spells words by their letters, so it takes no lexicon. Use --phrases.")
    from beamscribe.models.parakeet import Parakeet, default_cache, obtain

    return Parakeet(obtain(settings.model, settings.cache or default_cache()), settings.threads)


class Recognizer:
    """Without `settings`, it takes the defaults and the environment's `BEAMSCRIBE_` variables.

    It limits the process's BLAS to one thread. The front end's matrices are too small to gain from
    more, and those would spin on the cores that the model needs.
    """

    def __init__(self, settings: Settings | None = None, model: AcousticModel | None = None) -> None:
        self.settings = settings or Settings.load()
        self.model = model or load_model(self.settings)
        self.language = Language.load(self.model.speller, self.settings)
        threadpool_limits(1, "blas")

    def expect(self, grammar: str | None = None, phrases: str | Sequence[str] | None = None) -> None:
        """Replace the grammar or the phrases, given as text, for the streams that are opened from now on."""
        self.language = self.language.changed(grammar, phrases)

    def stream(
        self,
        array: Array | None = None,
        rate: int = RATE,
        channels: int | None = None,
        *,
        settings: StreamSettings | None = None,
        executor: Executor | None = None,
        wake: Callable[[], None] = lambda: None,
    ) -> Stream:
        """A stream for audio with `channels` channels: by default the array's, or one.

        The model runs inside `feed`, unless `executor` is a `Scheduler`. Then `feed` never waits for it,
        and `wake` is called from the scheduler's thread when `poll` has something to give.
        """
        if channels is None:
            channels = array.num_channels if array else 1
        settings, decoder = settings or self.settings.for_stream(), self.language.decoder
        transcriber = (
            WindowTranscriber(self.model, decoder, settings, executor or Inline(), wake)
            if isinstance(self.model, WindowModel)
            else FrameTranscriber(self.model, decoder, settings)
        )
        floored = settings.updated({"floor": settings.floor or self.model.noise_floor})
        return Stream(FrontEnd(floored, array, rate, channels), transcriber, self.language, settings)

    def warm_up(self) -> None:
        """Compile or load every kernel and run the model once, so that the first utterance is not slow."""
        with open_audio(DEMO_SCENE) as scene:
            stream = self.stream(Array.preset("circular8"), settings=StreamSettings(partials=False))
            stream.feed(scene.read(2 * RATE))
        stream.finish()
