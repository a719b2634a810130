"""NVIDIA's Parakeet CTC 0.6B, in int8 on onnxruntime."""

from beamscribe.models.parakeet.model import Parakeet
from beamscribe.models.parakeet.store import default_cache, obtain

__all__ = ["Parakeet", "default_cache", "obtain"]
