"""Trains and adapts HMM models from a table of recordings."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import soxr
from joblib import Parallel, delayed
from pydantic import Field, ValidationError

from beamscribe.devices import Array, InputError, Samples, open_audio
from beamscribe.devices.errors import explain
from beamscribe.models.cores import usable_cores
from beamscribe.models.features import HOP, RATE
from beamscribe.models.hmm import Hmm, Lexicon, Recipe
from beamscribe.models.hmm.adaptation import DEFAULT_METHODS, METHODS, adapt, with_sdcn
from beamscribe.models.hmm.training import Speech, align, fit
from beamscribe.models.language import plain_words
from beamscribe.streaming import Settings, StreamSettings
from beamscribe.workflows.augment import Augmenter, scenes_of, with_flat_noise
from beamscribe.workflows.enhance import enhanced
from beamscribe.workflows.manifest import Recording

MAX_SECONDS = 600
"""Of one recording. Alignment takes memory in proportion to it."""

_MARGIN_SECONDS = 0.3
_NAMED = 10

logger = logging.getLogger(__name__)


class Plan(Recipe):
    """A recipe, and the copies of the speech that it is trained on besides the speech itself."""

    near_copies: int = Field(4, ge=0, le=50, description="Copies at other speeds, with mild colouring and noise.")
    far_copies: int = Field(0, ge=0, le=50, description="Copies through noisy rooms and the front end.")
    flat_copies: int = Field(0, ge=0, le=50, description="Copies in white noise, as universal compensation needs.")
    rooms: Path | None = Field(None, description="A folder of room responses; unset simulates them.")
    noise: Path | None = Field(None, description="A folder of noises; unset synthesises them.")

    @classmethod
    def parse(cls, assignments: Sequence[str]) -> "Plan":
        pairs = (assignment.partition("=") for assignment in assignments)
        try:
            return cls.model_validate({key.strip().lower(): value.strip() for key, _, value in pairs})
        except ValidationError as error:
            raise InputError(f"Bad recipe: {explain(error)}.") from error


def _some(problems: Sequence[str], between: str) -> str:
    return between.join(problems[:_NAMED]) + f"{between}and {len(problems) - _NAMED} more" * (len(problems) > _NAMED)


def _read(path: Path) -> Samples:
    """(samples, channels) at 16 kHz."""
    with open_audio(path) as recording:
        samples = np.nan_to_num(recording.read(MAX_SECONDS * recording.rate + 1), posinf=0, neginf=0)
    if len(samples) > MAX_SECONDS * recording.rate:
        raise InputError(f"{path} lasts more than {MAX_SECONDS} s. Cut it into utterances.")
    if not samples.any():
        raise InputError(f"{path} is empty or silent.")
    return samples if recording.rate == RATE else soxr.resample(samples, recording.rate, RATE)


def _as_in_use(settings: Settings) -> StreamSettings:
    """The front end that a live HMM would be given."""
    return settings.for_stream().updated({"floor": settings.floor or Hmm.noise_floor})


def _utterances(recording: Recording, audio: Path, settings: Settings) -> Iterator[Speech]:
    """Several channels go through the front end. A recording whose utterances have times is cut at them."""
    samples, name = _read(audio), settings.array or recording.array
    if samples.shape[1] > 1:
        steered = _as_in_use(settings.overridden({"look": recording.look if settings.look is None else None}))
        samples = np.concatenate(
            list(enhanced([samples], Array.load(name) if name else None, RATE, samples.shape[1], steered))
        )
    for said in recording.utterances:
        start = round(max(0, (said.start or 0) - _MARGIN_SECONDS) * RATE)
        piece = samples.ravel()[start : round((said.end + _MARGIN_SECONDS) * RATE) if said.end else None]
        words = plain_words(said.text)
        if len(piece) < HOP * max(10, 5 * len(words)):
            raise InputError(f"{audio} is too short for its words.")
        yield Speech(piece, str(said.speaker or recording.audio), words)


def read_corpus(
    recordings: Sequence[Recording], settings: Settings, can_say: Callable[[str], object], close: bool = False
) -> list[Speech]:
    """In order of talker. Unknown words and unusable files are all named at once."""
    words = sorted({word for recording in recordings for word in plain_words(recording.text)})
    unknown, corpus = [word for word in words if not can_say(word)], list[Speech]()
    problems = [f"These words have no pronunciation: {_some(unknown, ', ')}. Add them to the lexicon."] * bool(unknown)
    for recording in recordings:
        try:
            if not (audio := recording.close if close else recording.audio):
                raise InputError(f"{recording.audio} has no `close` recording beside it, which SDCN needs.")
            corpus += _utterances(recording, audio, settings)
        except InputError as error:
            problems.append(str(error))
    if problems or not corpus:
        raise InputError(_some(problems, "\n") or "The table has no utterances.")
    return sorted(corpus, key=lambda speech: speech.talker)


def _folder(folder: Path | None) -> list[Samples]:
    files = (
        [file for file in sorted(folder.rglob("*")) if file.suffix.lower() in (".wav", ".flac", ".ogg", ".mp3")]
        if folder
        else []
    )
    if folder and not files:
        raise InputError(f"{folder} has no WAV, FLAC, Ogg or MP3 files.")
    return [_read(file) for file in files]


def augmenter_for(plan: Plan, corpus: Sequence[Speech], settings: Settings) -> Augmenter:
    array, responses = settings.load_array(), _folder(plan.rooms)
    if len(sizes := {response.shape[1] for response in responses} | ({len(array.positions)} if array else set())) > 1:
        raise InputError(f"The array and the responses in {plan.rooms} must have one number of channels, not {sizes}.")
    voices = [speech.samples for speech in corpus[:: 1 + len(corpus) // 200]]
    return Augmenter(voices, array, _as_in_use(settings), responses, [noise[:, 0] for noise in _folder(plan.noise)])


def copies(plan: Plan, corpus: Sequence[Speech], augmenter: Augmenter) -> list[Speech]:
    makers = (
        [augmenter.near] * plan.near_copies + [augmenter.far] * plan.far_copies + [with_flat_noise] * plan.flat_copies
    )
    jobs, made = [(make, scene) for make in makers for scene in scenes_of(corpus)], []
    workers = Parallel(usable_cores() if plan.far_copies else 1, return_as="generator", max_nbytes=None)
    for done, scene in enumerate(workers(delayed(make)(scene, seed) for seed, (make, scene) in enumerate(jobs)), 1):
        made += scene
        if done * len(makers) % len(jobs) == 0:
            logger.info("Made copy %d of %d", done * len(makers) // len(jobs), len(makers))
    return made


def train(recordings: Sequence[Recording], lexicon: Lexicon, plan: Plan, settings: Settings) -> Hmm:
    """The model's vocabulary is the words of the recordings."""
    corpus = read_corpus(recordings, settings, lexicon.get)
    if not (used := {word: lexicon[word] for word in sorted({word for speech in corpus for word in speech.words})}):
        raise InputError("The table has no text. Training needs the words of each recording.")
    augmenter = augmenter_for(plan, corpus, settings)
    inventory, aligned = align(corpus, used, plan.units)
    if misfits := [f"'{' '.join(speech.words)}'" for speech in aligned if not len(speech.symbols)]:
        logger.warning("Left out, as too short for their words: %s", _some(misfits, ", "))
    aligned = [speech for speech in aligned if len(speech.symbols)]
    recipe = Recipe(**plan.model_dump(include=set(Recipe.model_fields)))
    return fit(recipe, inventory, aligned + copies(plan, aligned, augmenter))


def adapted(model: Hmm, recordings: Sequence[Recording], methods: Sequence[str], settings: Settings) -> Hmm:
    """A recording with no text is taken to say what the model hears in it."""
    methods = [method.strip().lower() for method in methods] or DEFAULT_METHODS.get(model.recipe.scorer, ("durations",))
    for method in methods:
        try:
            if method not in (*METHODS, "sdcn"):
                raise ValueError(f"'{method}' is not one of {', '.join(METHODS)}, sdcn")
            if method not in ("durations", "sdcn"):
                model.recipe.check_adapter(method)
        except ValueError as error:
            raise InputError(f"Bad method: {error}.") from error
    corpus = read_corpus(recordings, settings, model.speller.chains)
    if "sdcn" in methods:
        model = with_sdcn(model, corpus, read_corpus(recordings, settings, model.speller.chains, close=True))
    return adapt(model, corpus, [method for method in methods if method != "sdcn"])
