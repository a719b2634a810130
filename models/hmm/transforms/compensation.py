"""Acero and Stern's cepstral normalisations. Each estimates the clean cepstrum x from the observed z."""

import abc
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.special import softmax

from beamscribe.models.hmm.bands import NUM_BANDS
from beamscribe.models.hmm.parts import SILENCE, Frames, Labelled, Parameters, cluster, nearest, pooled
from beamscribe.models.hmm.recipe import Recipe
from beamscribe.models.hmm.transforms.base import Base
from beamscribe.models.hmm.transforms.spectral import cosines

_SNR_BINS = 40
_DECIBELS_PER_C0 = 10 / np.log(10) / np.sqrt(NUM_BANDS)
_CODEWORDS = 64
_PERIOD, _HISTORY = 25, 1200


def _snr(frames: Frames, noise: float) -> NDArray[np.intp]:
    """Each frame's energy above the noise's c₀, in bins of 1 dB."""
    return np.asarray(np.clip((frames[:, 0] - noise) * _DECIBELS_PER_C0, 0, _SNR_BINS - 1), np.intp)


def _noise_level(frames: Frames) -> float:
    return float(np.partition(frames[:, 0], len(frames) // 20)[len(frames) // 20])


def _means_by_bin(values: Frames, bins: NDArray[np.intp]) -> Frames:
    """Smoothed over neighbouring bins, and over all of them where there is no data."""
    members = gaussian_filter1d(np.eye(_SNR_BINS, dtype=np.float32), 1.5)[bins] + np.float32(1e-4)
    means: Frames = members.T @ values / members.sum(0)[:, None]
    return means


class _Tracking(Base):
    """Estimates again from the talker's last 12 s, four times a second. It has no look-ahead."""

    _history: Frames | None = None
    _count = 0

    def __call__(self, frames: Frames, last: bool) -> Frames:
        cleaned = [frames[:0]]
        for piece in np.split(frames, range(_PERIOD - self._count % _PERIOD, len(frames), _PERIOD)):
            cleaned.append(self._clean(piece))
            self._history = piece if self._history is None else np.concatenate([self._history, piece])[-_HISTORY:]
            self._count += len(piece)
            if len(piece) and self._count % _PERIOD == 0:
                self._estimate(self._history)
        return np.concatenate(cleaned, dtype=np.float32)

    @abc.abstractmethod
    def _estimate(self, history: Frames) -> None: ...

    @abc.abstractmethod
    def _clean(self, frames: Frames) -> Frames: ...


class Sdcn(_Tracking):
    """x = z − w(SNR), with w measured on simultaneous close and far recordings. Until then it is 0."""

    @classmethod
    def fit(cls, utterances: Sequence[Labelled], recipe: Recipe) -> Parameters:
        return cls.from_pairs([each.frames for each in utterances[:20]], [each.frames for each in utterances[:20]])

    @staticmethod
    def from_pairs(far: Sequence[Frames], close: Sequence[Frames]) -> Parameters:
        observed, noise = np.concatenate(far), _noise_level(np.concatenate(far))
        bins = np.concatenate([_snr(frames, _noise_level(frames)) for frames in far])
        return {
            "corrections": _means_by_bin(observed - np.concatenate(close), bins),
            "noise": np.array([noise]),
        }

    def __init__(self, parameters: Parameters) -> None:
        self.parameters, self._noise = parameters, float(parameters["noise"][0])
        self._corrections: Frames = parameters["corrections"]

    def _estimate(self, history: Frames) -> None:
        self._noise = _noise_level(history)

    def _clean(self, frames: Frames) -> Frames:
        return frames - self._corrections[_snr(frames, self._noise)]


class Bsdcn(Sdcn):
    """w(l) = mean_talker(l) − mean_train(M(l)), where M matches the two cumulative histograms of SNR."""

    _DOUBT_FRAMES = 150

    @classmethod
    def fit(cls, utterances: Sequence[Labelled], recipe: Recipe) -> Parameters:
        frames = pooled(utterances).frames
        ranked = np.stack([part.mean(0) for part in np.array_split(frames[frames[:, 0].argsort()], 100)])
        return super().fit(utterances, recipe) | {"by_rank": ranked}

    def _estimate(self, history: Frames) -> None:
        super()._estimate(history)
        clean = self.parameters["by_rank"][history[:, 0].argsort().argsort() * 100 // len(history)]
        trust = np.float32(len(history) / (len(history) + self._DOUBT_FRAMES))
        self._corrections = trust * _means_by_bin(history - clean, _snr(history, self._noise))


class Cdcn(_Tracking):
    """z = x + q + r, with r_k = DCT ln(1 + exp IDCT(n − q − c_k)) for each codeword c_k of clean speech.

    The channel q and the noise n are found by EM, and carry over. Then x = Σ_k γ_k (z − q − r_k).
    Codeword 0 is silence, which is observed as n.
    """

    _PRIOR_FRAMES = 20

    @classmethod
    def fit(cls, utterances: Sequence[Labelled], recipe: Recipe) -> Parameters:
        frames, symbols = pooled(utterances)
        speech, silence = frames[symbols != SILENCE], frames[symbols == SILENCE]
        codebook = cluster(speech, _CODEWORDS)
        return {
            "codebook": np.vstack([silence.mean(0), codebook]),
            "variance": (speech - codebook[nearest(speech, codebook)]).var(0) + np.float32(1e-3),
        }

    def __init__(self, parameters: Parameters) -> None:
        self._codebook, self._variance = parameters["codebook"], parameters["variance"]
        self._cosines = cosines(len(self._variance))
        self.channel, self.noise = np.zeros_like(self._variance), self._codebook[0]
        self._log_priors = np.log(np.r_[0.3, np.full(len(self._codebook) - 1, 0.7 / _CODEWORDS)]).astype(np.float32)

    def _explain(self, frames: Frames) -> tuple[Frames, Frames]:
        """γ (frames, codewords), and q + r for each codeword."""
        masking = np.logaddexp(0, (self.noise - self.channel - self._codebook) @ self._cosines.T) @ self._cosines
        means = np.vstack([self.noise, (self._codebook + self.channel + masking)[1:]])
        fit = frames @ (means / self._variance).T - (means**2 / self._variance).sum(1) / 2
        return softmax(fit + self._log_priors, axis=1), means - self._codebook

    def _estimate(self, history: Frames) -> None:
        # Starting from the quietest frames each time keeps the noise from drifting up into the speech.
        self.noise = history[history[:, 0].argsort()[: 1 + len(history) // 5]].mean(0)
        shares, offsets = self._explain(history)
        self.noise = (shares[:, 0] @ history + self.noise) / (shares[:, 0].sum() + 1)
        speech = shares[:, 1:]
        residual = speech.sum(1) @ history - speech.sum(0) @ (self._codebook + offsets - self.channel)[1:]
        self.channel = residual / (speech.sum() + self._PRIOR_FRAMES)

    def _clean(self, frames: Frames) -> Frames:
        if not len(frames):
            return frames
        shares, offsets = self._explain(frames)
        return frames - shares @ offsets
