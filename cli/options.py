"""The options that commands share. Each is another way to write a setting."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer


def _shared(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Settings", show_default=False)


def _options(
    array: Annotated[str | None, _shared("--array", "PRESET|FILE", "Where the microphones are.")] = None,
    look: Annotated[str | None, _shared("--look", "DEGREES", "Transcribe this direction only.")] = None,
    ignore: Annotated[list[str] | None, _shared("--ignore", "FROM:TO", "Never transcribe this sector.")] = None,
    model: Annotated[str | None, _shared("--model", "NAME|DIR", "parakeet, alphadigits, or a folder.")] = None,
    phrases: Annotated[str | None, _shared("--phrases", "FILE", "Names and jargon to favour.")] = None,
    grammar: Annotated[str | None, _shared("--grammar", "FILE", "JSGF, or one sentence a line.")] = None,
    config: Annotated[Path | None, _shared("--config", "FILE", "A TOML file of settings.")] = None,
    assignments: Annotated[list[str] | None, _shared("--set", "KEY=VALUE", "Change any one setting.")] = None,
) -> None:
    """Only its signature is used."""


Device = Annotated[str | None, typer.Option(metavar="NAME", help="The input, by name or part of it.")]

File = Annotated[Path | None, typer.Option("--file", metavar="FILE", help="A recording, played at its own pace.")]


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` the shared options, and pass it the `settings` that they make."""
    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "settings"]
    shared = inspect.signature(_options).parameters

    @functools.wraps(command)
    def run(config: Path | None, assignments: list[str] | None, **arguments: Any) -> None:
        from beamscribe.streaming.settings import Settings

        flags = {name: arguments.pop(name) for name in shared if name in arguments}
        command(Settings.load(config, assignments or ()).overridden(flags), **arguments)

    parameters = [*own, *shared.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
