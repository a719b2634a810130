"""The error that users see when a model cannot be had."""


class ModelError(Exception):
    """A model, grammar or lexicon cannot be had or used. The message names the cause and the remedy."""
