"""Writes results without harming what is there."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from beamscribe.devices import InputError


def check_not_an_input(target: Path, inputs: Iterable[Path]) -> None:
    if target.exists() and any(file.exists() and target.samefile(file) for file in inputs):
        raise InputError(f"{target} is an input, which would be lost. Name another file for the output.")


@contextlib.contextmanager
def writing(target: Path) -> Iterator[Path]:
    """A path to write to. It takes the place of `target` only once it is whole."""
    unfinished = target.parent / f".{target.name}.unfinished"
    try:
        yield unfinished
        unfinished.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Check the folder.") from error
    finally:
        if unfinished.exists():
            unfinished.unlink()


@contextlib.contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """A folder to fill. It is made now, so that long work does not end in an error, and named once it is whole."""
    try:
        if target.exists() and any(target.iterdir()):
            raise InputError(f"{target} is not empty. Name a new folder, so that nothing is lost.")
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=target.parent) as scratch:
            (unfinished := Path(scratch) / "folder").mkdir()
            yield unfinished
            if target.exists():
                target.rmdir()
            unfinished.rename(target)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Check the folder.") from error
