"""Runs the converted network."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from beamscribe.models.acoustic import NOISE_FLOOR, Scores, ScoringJob
from beamscribe.models.cores import usable_cores
from beamscribe.models.errors import ModelError
from beamscribe.models.features import HOP, log_mel
from beamscribe.models.parakeet.folder import NETWORK, Description
from beamscribe.models.parakeet.speller import PieceSpeller
from beamscribe.models.search import Spoken

_LEVEL = 0.05
"""RMS that each window is brought to, so that the features' floor does not depend on the input's gain."""
_FATAL_ONLY = 4


class Parakeet:
    """Scores windows of up to 20 s, in frames of 80 ms. `threads` is 0 for one per core."""

    frame_samples = 8 * HOP
    beam, max_active = 22.0, 400
    tolerance = 1.5
    least_confidence = 0.3
    noise_floor = NOISE_FLOOR
    word_tail = 0.16  # CTC marks where a word's last piece begins.
    streams_per_core = 4

    def __init__(self, folder: Path, threads: int = 0) -> None:
        description = Description.read(folder)
        self.folder, self.num_bands = folder, description.num_bands
        self.speller = PieceSpeller(description.pieces, description.blank)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or usable_cores()
        options.log_severity_level = _FATAL_ONLY  # A cancelled run would be logged as an error.
        # Threads that spin between calls would take the cores from the front end.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        try:
            self.session = onnxruntime.InferenceSession(folder / NETWORK, options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no narrower base.
            raise ModelError(
                f"The model in {folder} does not load ({error}). Delete it and run `beamscribe prepare`."
            ) from error

    def job(self, samples: NDArray[np.float32]) -> ScoringJob:
        return _Job(self, samples)

    def confidences(self, words: list[Spoken], scores: Scores, symbols: NDArray[np.int32]) -> list[float]:
        """The product over a word's frames of the probability of the chosen symbol or of one beside it in time.

        Doubt about when a piece comes is no doubt about the word. The frames reach to the next word.
        """
        around = np.lib.stride_tricks.sliding_window_view(np.pad(symbols, 1, "edge"), 3)
        chances = np.exp(np.take_along_axis(scores, around, axis=1))
        is_new = (around != around[:, 1:2]) & ((around != self.speller.silence) | (around[:, :1] == around[:, 1:2]))
        is_new[:, 2] &= around[:, 2] != around[:, 0]
        sure = np.log(np.minimum(chances[:, 1] + (chances * is_new).sum(1), 1) + 1e-9)
        limits = [word.start for word in words[1:]] + [words[-1].end + 3]
        return [
            float(np.exp(sure[max(0, word.start - 1) : limit].sum())) for word, limit in zip(words, limits, strict=True)
        ]

    def features(self, samples: NDArray[np.float32]) -> NDArray[np.float32]:
        """Log-mel spectra with each band at zero mean and unit variance over the window, (frames, bands)."""
        samples = np.pad(samples, (0, -len(samples) % self.frame_samples))
        spectra = log_mel(samples * np.float32(_LEVEL / (samples.std() + 1e-12)), self.num_bands)
        normalised: NDArray[np.float32] = (spectra - spectra.mean(0)) / (spectra.std(0, ddof=1) + 1e-5)
        return normalised


class _Job:
    def __init__(self, model: Parakeet, samples: NDArray[np.float32]) -> None:
        self._model, self._samples = model, samples
        self._options = onnxruntime.RunOptions()
        self._options.log_severity_level = _FATAL_ONLY

    def run(self) -> Scores | None:
        inputs = {"features": self._model.features(self._samples)}
        try:
            scores: Scores = self._model.session.run(None, inputs, self._options)[0]
        except Exception:
            if self._options.terminate:
                return None
            raise
        return scores

    def cancel(self) -> None:
        self._options.terminate = True
