"""Installs the peers and their embedding model, once. Nothing else in the comparison uses the network."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from eval.inputs import ROOT
from memory_core.base.errors import MemcoreError

MINILM = "Xenova/all-MiniLM-L6-v2"
MINILM_FILES = (
    "onnx/model.onnx",
    "config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.txt",
)
TOKENIZERS = "tokenizers<1"  # Version 1 has no `Tokenizer.encode`.


def folder() -> Path:
    return Path(os.environ.get("MEMCORE_PEERS_DIR") or ROOT / ".cache/peers").expanduser().absolute()


def programs(name: str, requirement: str) -> Path:
    """The folder of programs in the peer's own virtual environment."""
    venv = folder() / name
    scripts, receipt = venv / ("Scripts" if os.name == "nt" else "bin"), venv / "installed.txt"
    if not receipt.exists() or receipt.read_text(encoding="utf-8") != requirement:
        make = [_python(), "-m", "venv", "--clear", "--without-pip", str(venv)]
        install = [sys.executable, "-m", "pip", "--python", str(venv), "install", requirement, TOKENIZERS]
        for command in (make, install):
            done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
            if done.returncode:
                raise MemcoreError(f"Could not install {requirement}; fix this and run again: {done.stderr[-500:]}")
        receipt.write_text(requirement, encoding="utf-8")
    return scripts


def _python() -> str:
    """mcp-memory-service loads an SQLite extension, which not every build of Python allows."""
    probe = "import sqlite3; sqlite3.Connection.enable_load_extension"
    for python in (sys.executable, shutil.which("python3", path=os.defpath)):
        if python and not subprocess.run([python, "-c", probe], capture_output=True).returncode:
            return python
    raise MemcoreError("This Python cannot load SQLite extensions, which a peer needs; run the eval with one that can.")


def minilm() -> list[Path]:
    """Both embedding peers' default model, as a full-precision ONNX export."""
    from huggingface_hub import snapshot_download

    target = folder() / "minilm"
    files = [target / name for name in MINILM_FILES]
    if not all(file.exists() for file in files):
        snapshot_download(MINILM, allow_patterns=list(MINILM_FILES), local_dir=target)
    return files
