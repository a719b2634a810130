"""The error that users see for a mistake in what they gave."""

from pydantic import ValidationError


class InputError(ValueError):
    """Audio, a device, a file or a setting cannot be used. The message names the cause and the remedy."""


def explain(error: ValidationError) -> str:
    """One line that names each key at fault and what is wrong with it."""
    problems = []
    for problem in error.errors():
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            problems.append(f"'{key}' is not a known key; check its spelling")
        else:
            message = problem["msg"].removeprefix("Value error, ")
            problems.append(f"{key}: {message}" if key else message)
    return "; ".join(problems[:3])
