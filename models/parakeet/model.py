"""Runs the converted network."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from beamscribe.models.acoustic import Scores, ScoringJob
from beamscribe.models.errors import ModelError
from beamscribe.models.features import HOP, log_mel
from beamscribe.models.parakeet.folder import NETWORK, Description
from beamscribe.models.search import ctc_graph

_LEVEL = 0.05
"""RMS that each window is brought to, so that the features' floor does not depend on the input's gain."""
_FATAL_ONLY = 4


class Parakeet:
    """Scores windows of up to 20 s, in frames of 80 ms. `threads` is 0 for one per core."""

    frame_samples = 8 * HOP

    def __init__(self, folder: Path, threads: int = 0) -> None:
        description = Description.read(folder)
        self.folder, self.num_bands = folder, description.num_bands
        self.pieces: Sequence[str] = description.pieces
        self.graph = ctc_graph(len(description.pieces), description.blank)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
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
