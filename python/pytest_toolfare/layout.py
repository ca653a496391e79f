"""Where a suite's markers and recordings are."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator
from fnmatch import fnmatch
from glob import glob
from pathlib import Path

import pytest

LONGEST_NAME = 80


def folder_of(test: pytest.Item) -> Path:
    """`recordings/MODULE/TEST` beside the test's file, under a name that every file system keeps apart."""
    classes = [node.name for node in test.listchain() if isinstance(node, pytest.Class)]
    name = ".".join([*classes, test.name])
    plain = re.sub(r"[^\w.]+", "-", name, flags=re.ASCII)[:LONGEST_NAME].strip("-.")
    is_plain = re.fullmatch(r"[\w.]+(\[[a-z0-9_]+(-[a-z0-9_]+)*\])?", name, re.ASCII)
    if not is_plain or len(name) > LONGEST_NAME:
        plain += "--" + hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:10]
    return test.path.parent / "recordings" / test.path.stem / plain


def mentions_marker(config: pytest.Config) -> bool:
    """Clients are often made on import, before any marker is known. So the files are searched first."""
    here = config.invocation_params.dir
    named = [here / argument.partition("::")[0] for argument in config.known_args_namespace.file_or_dir]
    patterns = (str(config.rootpath / pattern) for pattern in config.getini("testpaths"))
    usual = [Path(path) for pattern in patterns for path in glob(pattern, recursive=True)]  # noqa: PTH207
    roots = list(filter(os.path.exists, named)) or (usual if here == config.rootpath else []) or [here]
    files = (file for root in roots for file in _files_for(root, config))
    return any(os.access(file, os.R_OK) and b"mark.toolfare" in file.read_bytes() for file in files)


def _files_for(root: Path, config: pytest.Config) -> Iterator[Path]:
    def fits(name: str, patterns: list[str]) -> bool:
        return any(fnmatch(name, pattern) for pattern in patterns)

    yield from filter(os.path.isfile, [root, *(folder / "conftest.py" for folder in root.parents)])
    wanted = ["conftest.py", *(Path(pattern).name for pattern in config.getini("python_files"))]
    for folder, folders, files in os.walk(root):
        skipped = ["*"] if "pyvenv.cfg" in files else config.getini("norecursedirs")
        folders[:] = [name for name in folders if not fits(name, skipped)]
        yield from (Path(folder, name) for name in files if fits(name, wanted))
