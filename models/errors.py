"""The error that users see when a model cannot be had."""


class ModelError(Exception):
    """A model cannot be fetched, converted or loaded. The message names the cause and the remedy."""
