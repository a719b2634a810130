"""Finds the converted model, fetching and converting it on first use."""

import hashlib
import logging
import shutil
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from beamscribe.models.errors import ModelError
from beamscribe.models.parakeet.folder import DESCRIPTION

NAME = "parakeet"
REPOSITORY = "nvidia/parakeet-ctc-0.6b"
REVISION = "ad09ba1cc62743fbc9814de5d2016fca9096485a"
CHECKSUMS = {
    "config.json": "5949e3fa6c27692c60a73ffd374fbaa076dd5cd96128c03830757b97b14d097d",
    "tokenizer.json": "f3f1dd45c3889ed2b5bf67180caf05f51d7d7e4948c20e5f24d8c24df9cc47aa",
    "model.safetensors": "a1f5b1d2bc66d4a812a1c8ea48a9aa8678f863e1bd3ecbec3c75abd720897fda",
}
_DOWNLOAD_BYTES = 2_450_000_000
_CONVERTED_BYTES = 700_000_000

logger = logging.getLogger(__name__)


def default_cache() -> Path:
    return user_cache_path("beamscribe")


def obtain(model: str, cache: Path) -> Path:
    """The folder of the converted model. Once that exists, nothing is written and no network is used.

    `model` is "parakeet", a converted folder, or a folder with the checkpoint's own files.
    """
    if model == NAME:
        return _ensure(cache / f"{NAME}-{REVISION[:8]}", checkpoint=None)
    local = Path(model).expanduser()
    if (local / DESCRIPTION).is_file():
        return local
    if missing := [name for name in CHECKSUMS if not (local / name).is_file()]:
        problem = f"lacks {', '.join(missing)}" if local.is_dir() else "is not a known model or a folder"
        raise ModelError(
            f"The model '{model}' {problem}. Use '{NAME}', 'alphadigits', the folder that `beamscribe prepare` prints, "
            f"or a folder with a copy of {REPOSITORY}."
        )
    weights = (local / "model.safetensors").stat()
    identity = f"{local.resolve()} {weights.st_size} {weights.st_mtime_ns}"
    return _ensure(cache / f"local-{hashlib.sha256(identity.encode()).hexdigest()[:8]}", local)


def _ensure(folder: Path, checkpoint: Path | None) -> Path:
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder.with_suffix(".lock"))
        try:
            lock.acquire(blocking=False)
        except Timeout:
            logger.info("Waiting for another process that is preparing the model.")
            lock.acquire()
        try:
            if not folder.is_dir():
                _build(folder, checkpoint)
        finally:
            lock.release()
    except OSError as error:
        raise ModelError(
            f"Cannot write the model to {folder.parent}: {error.strerror or error}. "
            "Set BEAMSCRIBE_CACHE to a folder that can be written."
        ) from error
    return folder


def _build(folder: Path, checkpoint: Path | None) -> None:
    """Only the last rename makes `folder` exist. A download that was interrupted is kept to resume."""
    from safetensors import SafetensorError

    from beamscribe.models.parakeet.convert import convert

    download, unfinished = folder.with_suffix(".download"), folder.with_suffix(".unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    fetched = sum(file.stat().st_size for file in download.rglob("*"))
    needed = _CONVERTED_BYTES + (0 if checkpoint else max(0, _DOWNLOAD_BYTES - fetched))
    if (free := shutil.disk_usage(folder.parent).free) < needed:
        raise ModelError(
            f"Preparing the model needs {needed / 1e9:.1f} GB in {folder.parent}, and {free / 1e9:.1f} GB "
            "is free. Make room, or set BEAMSCRIBE_CACHE to a folder on another disk."
        )
    source = checkpoint or _download(download)
    unfinished.mkdir()
    try:
        convert(source, unfinished)
    except (KeyError, ValueError, SafetensorError) as error:
        shutil.rmtree(unfinished)
        raise ModelError(
            f"{source} is not a whole Parakeet CTC checkpoint ({error!r}). Copy {REPOSITORY} there again."
        ) from error
    unfinished.rename(folder)
    shutil.rmtree(download, ignore_errors=True)


def _download(folder: Path) -> Path:
    from huggingface_hub import constants, errors, hf_hub_download

    logger.info("Fetching %s (2.4 GB). This happens once.", REPOSITORY)
    for name, checksum in CHECKSUMS.items():
        try:
            try:
                hf_hub_download(REPOSITORY, name, revision=REVISION, local_dir=folder)
            except (errors.RevisionNotFoundError, errors.RemoteEntryNotFoundError):
                # Some mirrors hold the main branch alone. The checksum still pins what arrives.
                hf_hub_download(REPOSITORY, name, local_dir=folder)
        except Exception as error:  # The hub's client lets its transports' own errors through.
            raise ModelError(
                f"Cannot fetch {REPOSITORY} from the model hub at {constants.ENDPOINT} "
                f"({error.__cause__ or error}). Check the connection, or run `beamscribe prepare` on "
                "another machine, copy the folder that it prints, and pass that as --model. For letters and "
                "digits, --model alphadigits needs no download."
            ) from error
        with (folder / name).open("rb") as file:
            intact = hashlib.file_digest(file, "sha256").hexdigest() == checksum
        if not intact:
            (folder / name).unlink()
            raise ModelError(
                f"The {name} that {constants.ENDPOINT} sent is not that of {REPOSITORY} at revision "
                f"{REVISION[:8]}. Try again, or pass a copy that you trust as --model."
            )
    return folder
