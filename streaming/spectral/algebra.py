"""Small Hermitian systems, one per bin. Matrices are (microphones, microphones, bins)."""

import numpy as np
from numba import njit

from beamscribe.streaming.spectral.stft import TINY, Reals, Spectra, power

kernel = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")


@kernel
def accumulate(covariance: Spectra, keep: Reals, spectra: Spectra, weights: Reals) -> None:
    """Φ ← keep·Φ + Σ_t weights_t · y_t y_tᴴ, in place, for (bins,) `keep` and (frames, bins) `weights`."""
    num_frames, size, num_bins = spectra.shape
    for i in range(size):
        for j in range(i + 1):
            entry = covariance[i, j]
            for f in range(num_bins):
                entry[f] *= keep[f]
            for t in range(num_frames):
                for f in range(num_bins):
                    entry[f] += spectra[t, i, f] * np.conj(spectra[t, j, f]) * weights[t, f]
            for f in range(num_bins):
                covariance[j, i, f] = np.conj(entry[f])


@kernel
def whitener(covariance: Spectra, extra: Reals) -> Spectra:
    """The lower-triangular W with WᴴW = (Φ + diag extra)⁻¹, which must be positive definite."""
    size, _, num_bins = covariance.shape
    rest, result = covariance.copy(), np.zeros_like(covariance)
    for i in range(size):
        result[i, i] = 1
        rest[i, i] += extra[i]
    for k in range(size):  # Cholesky's elimination, applied to the identity alongside.
        scale = np.float32(1) / np.sqrt(np.maximum(rest[k, k].real, TINY))
        for i in range(k + 1, size):
            for f in range(num_bins):
                rest[i, k, f] *= scale[f]
        for j in range(k + 1):
            for f in range(num_bins):
                result[k, j, f] *= scale[f]
        for i in range(k + 1, size):
            for j in range(k + 1, i + 1):
                for f in range(num_bins):
                    rest[i, j, f] -= rest[i, k, f] * np.conj(rest[j, k, f])
            for j in range(k + 1):
                for f in range(num_bins):
                    result[i, j, f] -= rest[i, k, f] * result[k, j, f]
    return result


@kernel
def transform(matrix: Spectra, vectors: Spectra) -> Spectra:
    """A·y for a (rows, columns, bins) matrix and each of (count, columns, bins) vectors."""
    rows, columns, num_bins = matrix.shape
    result = np.zeros((len(vectors), rows, num_bins), np.complex64)
    for n in range(len(vectors)):
        for i in range(rows):
            for j in range(columns):
                for f in range(num_bins):
                    result[n, i, f] += matrix[i, j, f] * vectors[n, j, f]
    return result


@kernel
def whiten(whitening: Spectra, vectors: Spectra) -> Spectra:
    """W·y for a `whitener` and each of (count, microphones, bins) vectors."""
    result = np.zeros(vectors.shape, np.complex64)
    for i in range(len(whitening)):
        for j in range(i + 1):
            for n in range(len(vectors)):
                for f in range(vectors.shape[2]):
                    result[n, i, f] += whitening[i, j, f] * vectors[n, j, f]
    return result


@kernel
def project(weights: Spectra, spectra: Spectra) -> Spectra:
    """wᴴy for (microphones, bins) weights and (frames, microphones, bins) spectra: (frames, bins)."""
    num_frames, size, num_bins = spectra.shape
    result = np.zeros((num_frames, num_bins), np.complex64)
    for t in range(num_frames):
        for i in range(size):
            for f in range(num_bins):
                result[t, f] += np.conj(weights[i, f]) * spectra[t, i, f]
    return result


@kernel
def energy(vectors: Spectra) -> Reals:
    """‖y‖² for each of (count, microphones, bins) vectors: (count, bins)."""
    count, size, num_bins = vectors.shape
    total = np.zeros((count, num_bins), np.float32)
    for n in range(count):
        for i in range(size):
            for f in range(num_bins):
                total[n, f] += vectors[n, i, f].real ** 2 + vectors[n, i, f].imag ** 2
    return total


@kernel
def quadratic(covariance: Spectra, weights: Spectra) -> Reals:
    """wᴴΦw: the power that (microphones, bins) weights let through, (bins,)."""
    total = np.zeros(weights.shape[1], np.float32)
    for i in range(len(weights)):
        for j in range(i + 1):
            times = np.float32(1 if i == j else 2)
            for f in range(len(total)):
                total[f] += times * (np.conj(weights[i, f]) * covariance[i, j, f] * weights[j, f]).real
    return total


@kernel
def power_along(whitening: Spectra, white: Spectra, steering: Spectra) -> tuple[Reals, Reals]:
    """|gᴴz|² / ‖g‖² for each frame z that is already whitened, and ‖g‖², where g = Wd."""
    direction = whiten(whitening, steering.reshape((1, *steering.shape)))
    norm = energy(direction)[0]
    return power(project(direction[0], white)) / norm, norm


@kernel
def mean_diagonal(covariance: Spectra) -> Reals:
    total = np.zeros(covariance.shape[2], np.float32)
    for i in range(len(covariance)):
        total += covariance[i, i].real
    return total / np.float32(len(covariance))


def identity(size: int) -> Spectra:
    return np.eye(size, dtype=np.complex64)[..., None]


@kernel
def loaded(covariance: Spectra, loading: float) -> Spectra:
    """Φ scaled to a mean diagonal of 1, plus loading·I."""
    scale, result = np.float32(1) / (mean_diagonal(covariance) + TINY), np.empty_like(covariance)
    for i in range(len(covariance)):
        for j in range(len(covariance)):
            for f in range(len(scale)):
                result[i, j, f] = complex(covariance[i, j, f].real * scale[f], covariance[i, j, f].imag * scale[f])
        result[i, i] += np.float32(loading)
    return result


@kernel
def distortionless(whitening: Spectra, steering: Spectra) -> Spectra:
    """w = Φ⁻¹d / dᴴΦ⁻¹d, given Φ's whitener: the least output that passes d unchanged."""
    white = whiten(whitening, steering.reshape((1, *steering.shape)))
    weights: Spectra = np.zeros(steering.shape, np.complex64)
    scale = np.float32(1) / energy(white)[0]
    for i in range(len(weights)):
        for f in range(len(scale)):
            white[0, i, f] *= scale[f]
        for j in range(i + 1):
            for f in range(len(scale)):
                weights[j, f] += np.conj(whitening[i, j, f]) * white[0, i, f]
    return weights
