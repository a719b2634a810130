"""Synthetic rooms and noises, for training."""
