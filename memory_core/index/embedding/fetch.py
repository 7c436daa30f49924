"""The child process of `Model.fetch`. On failure, its last line on stderr is the reason shown to the user."""

import hashlib
import os
import shutil
import sys
import threading
import time
from pathlib import Path

import numpy as np
from filelock import FileLock

from memory_core.base.errors import MemcoreError
from memory_core.base.settings import DEFAULT_MODEL
from memory_core.index.embedding import files, transformer
from memory_core.index.embedding.model import ENGLISH_MODEL, MAX_TOKENS, normalise, open_encoder

# Stored vectors are centred on the mean of these texts: editing them calls for embedding everything again.
SAMPLE = Path(__file__).with_name("sample.txt")

# The checksums are the real pin. A mirror may not know the revision, and then its main branch must match them.
REVISIONS = {
    DEFAULT_MODEL: "d0638e6c9b1f30388df3fd3187951b547c422883",
    ENGLISH_MODEL: "a50ef00143b4d5391434df20ae11632588ac25be",
}
SHA256 = {
    DEFAULT_MODEL: {
        "tokenizer.json": "4f2842d568e2724370aec203652a42ac783c7937f8347a1a2cc7506d71f1582f",
        "model.safetensors": "f3ea88b230492811046145513710e76b4cc8c2ad49e8708da0e7247e548903be",
    },
    ENGLISH_MODEL: {
        "tokenizer.json": "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037",
        "model.safetensors": "d2d541e5f101695ae495eacd867a8d025ecfe8f9674fb23aa6cf93cdb60a5542",
    },
}


def fetch(name: str, folder: Path) -> None:
    """Build in a temporary folder and rename it, so that `folder` is never half written."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    work = folder.with_suffix(".partial")
    with FileLock(folder.with_suffix(".lock")):
        if files.intact(folder):
            return
        shutil.rmtree(work, ignore_errors=True)
        try:
            _build(name, work / "download", work / "built")
            if folder.exists():
                folder.rename(work / "damaged")
            (work / "built").rename(folder)
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _build(name: str, download: Path, built: Path) -> None:
    built.mkdir(parents=True)
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_IMPLICIT_TOKEN="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
    os.environ.update(HF_HOME=str(download / "home"))  # The client's own caches and logs go when the download does.
    if name == DEFAULT_MODEL:
        from memory_core.index.embedding import granite_build, minilm_build

        granite_build.convert(*_published(name, download), built, MAX_TOKENS)
        minilm_build.convert(*_published(ENGLISH_MODEL, download), built / files.ENGLISH)
        _save_mean(ENGLISH_MODEL, built / files.ENGLISH)
    else:
        transformer.save(name, download, built)
    _save_mean(name, built)
    files.seal(built)


def _save_mean(name: str, folder: Path) -> None:
    vectors = open_encoder(name, folder).encode(SAMPLE.read_text(encoding="utf-8").splitlines())
    np.save(folder / files.MEAN, normalise(vectors[vectors.any(axis=1)]).mean(axis=0))


def _published(name: str, download: Path) -> tuple[Path, Path]:
    return _download(name, "tokenizer.json", download / name), _download(name, "model.safetensors", download / name)


def _download(name: str, filename: str, into: Path) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import RevisionNotFoundError

    try:
        try:
            # With no network this fails at once, where the download would retry for over twenty seconds.
            get_hf_file_metadata(hf_hub_url(name, filename, revision=REVISIONS[name]), token=False)
            path = hf_hub_download(name, filename, revision=REVISIONS[name], local_dir=into, token=False)
        except RevisionNotFoundError:
            path = hf_hub_download(name, filename, local_dir=into, token=False)
    except Exception as error:  # The hub client, its HTTP library and its Xet backend share no base class.
        raise MemcoreError(
            f"the download of {filename} failed ({error}). "
            "Check the connection to huggingface.co, or set HF_ENDPOINT to a mirror, then run `memcore index`."
        ) from error
    with open(path, "rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != SHA256[name][filename]:
            raise MemcoreError(f"{filename} has the wrong checksum. Run `memcore index` again, or upgrade memcore.")
    return Path(path)


def _end_with_parent() -> None:
    """Exit when the parent does, which changes the parent id. On Windows it does not, and the download finishes."""
    parent = os.getppid()
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        fetch(sys.argv[1], Path(sys.argv[2]))
    except MemcoreError as error:
        sys.exit(" ".join(str(error).split()))
    except OSError as error:
        sys.exit(f"{error}. Check that the model cache is writable and has 600 MB free, then run `memcore index`.")
