"""Turns gs://, s3:// and hf:// paths and hub model ids into local paths.

Local paths pass through here on every call, so what only a download needs is imported late.
"""

from __future__ import annotations

import hashlib
import importlib
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ._errors import Error
from ._text import visible

__all__ = ["fetch", "fetch_model", "is_remote", "writable"]

# cli/delegate.c tells remote from local by the same rules.
_SCHEMES = ("gs://", "gcs://", "s3://", "hf://")
_HUB_ID = re.compile(r"(\w[\w.-]*)/(\w[\w.-]*)(@[^:]+)?(:.*)?", re.ASCII)
_FILE_SUFFIXES = (
    *(".safetensors", ".npy", ".npz", ".pt", ".pth", ".bin", ".raw", ".pkl", ".pickle", ".gz"),
    *(".json", ".jsonl", ".txt", ".csv", ".yaml", ".yml", ".png", ".jpg", ".jpeg"),
)

_HUB_PATH = re.compile(
    r"hf://(?:(?P<kind>model|dataset|space)s/)?(?P<repository>[^/@:]+/[^/@:]+)"
    r"(?:@(?P<revision>refs/(?:pr|convert)/[^/:]+|[^/:]+))?/?(?P<path>.*)"
)
# What the library or transformers reads of a model's folder, beside its tensors.
_SETTINGS = re.compile(
    r".*config\.json|recipe\.yaml|(tokenizer|vocab|merges|special_tokens_map|added_tokens|"
    r"chat_template)\.(json|txt|jinja)|.*\.(model|tiktoken|py)",
    re.IGNORECASE,
)
_VERSION_KEYS = ("size", "ETag", "generation", "md5Hash", "crc32c", "VersionId")


def is_remote(location: str) -> bool:
    """Whether this is a URL, or OWNER/NAME with no local OWNER and no file suffix."""
    if location.startswith(_SCHEMES):
        return True
    match = _HUB_ID.fullmatch(location)
    return bool(
        match and not match[2].lower().endswith(_FILE_SUFFIXES) and not os.path.lexists(match[1])
    )


def fetch(location: str) -> str:
    """The local form of a file or folder, with its :NAME if it has one."""
    return _fetch(location, weights=True) if is_remote(location) else location


def fetch_model(name: str, weights: bool = False) -> str:
    """A preset's name or a local folder. Without `weights`, only the settings are downloaded."""
    return _fetch(name, weights) if is_remote(name) else name


@contextmanager
def writable(location: str) -> Iterator[str]:
    """Yields a local path to write. A remote file appears whole, and only if the block succeeds.

    A local location is yielded as it is. An output is never taken for a hub id.
    """
    if not location.startswith(_SCHEMES):
        yield location
        return
    with _naming_failures(location, "write"):
        store = _open_store(location)
        name = store.path.rpartition("/")[2]
        if name in ("", ".", "..") or not store.is_below_root():
            raise Error(f"{location}: an output needs a file name")
    # The cache is on a disk, while the temporary folder is often in memory.
    with tempfile.TemporaryDirectory(prefix="upload-", dir=cache_folder()) as folder:
        local = os.path.join(folder, name)
        yield local
        with _naming_failures(location, "write"):
            if not os.path.isfile(local):
                raise Error(f"{location}: nothing was written, so nothing is uploaded")
            store.upload(local)


def _fetch(location: str, weights: bool) -> str:
    with _naming_failures(location, "fetch"):
        store = _open_store(location)
        # As for local files, the longest part before a colon that exists is the path.
        path = store.path
        while (local := store.download(path.rstrip("/"), weights)) is None:
            if ":" not in path:
                raise Error(f"{location}: no such file, and no folder with files that can be read")
            path = path.rpartition(":")[0]
        return local + store.path[len(path) :]


def _open_store(location: str) -> _Bucket | _Hub:
    if not location.startswith(_SCHEMES):
        return _Hub("hf://" + location)
    return _Hub(location) if location.startswith("hf://") else _Bucket(location)


@contextmanager
def _naming_failures(location: str, action: str) -> Iterator[None]:
    """Each client library has exceptions of its own; callers see only Error."""
    problem = f"cannot {action} it"
    if not location.startswith(_SCHEMES):
        problem = "no such local path, and cannot fetch it as a hub model"
    try:
        yield
    except Error:
        raise
    except ImportError as cause:
        advice = "remote paths need: pip install 'logitcheck[remote]'"
        raise Error(f"{location}: {problem} ({cause}); {advice}") from cause
    except Exception as cause:
        detail = " ".join(str(cause).split())
        raise Error(f"{location}: {problem}: {type(cause).__name__}: {detail}") from cause


def _choose_files(names: Collection[str], weights: bool, get: Callable[[str], str]) -> list[str]:
    """Those of a folder's own files that are ever read, and the shards that its index names."""

    def ending_in(*suffixes: str) -> set[str]:
        """In either letter case, as for a local folder."""
        return {name for name in names if name.lower().endswith(suffixes)}

    chosen = set(filter(_SETTINGS.fullmatch, names))
    if not weights:
        return sorted(chosen)
    has_safetensors = ending_in(".safetensors", ".safetensors.index.json")
    indexes = ending_in(".safetensors.index.json" if has_safetensors else ".index.json")
    if not indexes:  # With one, a copy such as consolidated.safetensors is never read.
        older = {name for name in ending_in(".bin") if name.startswith("pytorch_model")}
        chosen |= (has_safetensors or older) | ending_in(".npy")
    chosen |= indexes
    for index in indexes:
        for shard in set(json.loads(Path(get(index)).read_bytes()).get("weight_map", {}).values()):
            if shard.startswith("/") or ".." in shard.split("/"):
                raise ValueError(f"{index} names a shard outside its folder, {shard}")
            chosen.add(shard)
    return sorted(chosen)


def _shows_progress() -> bool:
    return sys.stderr is not None and sys.stderr.isatty()


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(os.environ.get("LOGITCHECK_CACHE") or Path(base, "logitcheck")).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as cause:
        raise Error(f"cannot make the cache {folder}: {cause}; set LOGITCHECK_CACHE") from cause
    return folder


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:20]


def _cached(url: str, version: object, make: Callable[[Path], None]) -> str:
    """Keeps one version of each URL. It takes its final name only once `make` has finished."""
    import fcntl

    entry = cache_folder() / "remote" / _digest(url)
    entry.mkdir(parents=True, exist_ok=True)
    final = entry / _digest(version) / url.rpartition("/")[2]
    with open(entry.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not final.exists():
            for outdated in entry.iterdir():
                shutil.rmtree(outdated)
            with tempfile.TemporaryDirectory(dir=entry) as partial:
                make(Path(partial, final.name))
                final.parent.mkdir()
                Path(partial, final.name).rename(final)
    return str(final)


class _Bucket:
    """An object store behind fsspec. `path` starts with the bucket."""

    def __init__(self, url: str) -> None:
        self.scheme, self.path = url.split("://", 1)
        if not self.path.partition("/")[0]:
            raise Error(f"{url}: names no bucket")
        fsspec = importlib.import_module("fsspec")
        self.files = fsspec.filesystem(self.scheme, use_listings_cache=False)

    def is_below_root(self) -> bool:
        return "/" in self.path

    def download(self, path: str, weights: bool) -> str | None:
        try:
            if self.files.info(path)["type"] == "file":
                return self._download_file(path)
            listing = self.files.ls(path, detail=True)
        except FileNotFoundError:
            return None
        names = [item["name"].rpartition("/")[2] for item in listing if item["type"] == "file"]
        chosen = _choose_files(names, weights, lambda name: self._download_file(f"{path}/{name}"))
        members = {name: self._download_file(f"{path}/{name}") for name in chosen}

        def link_members(folder: Path) -> None:
            for name, local in members.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).symlink_to(local)

        view = "weights" if weights else "settings"
        return _cached(f"{view}:{self.scheme}://{path}", members, link_members) if members else None

    def upload(self, local: str) -> None:
        with self._progress(self.path) as callback:
            self.files.put_file(local, self.path, callback=callback)

    def _version(self, path: str) -> dict[str, Any]:
        info = self.files.info(path)
        return {key: info.get(key) for key in _VERSION_KEYS}

    def _download_file(self, path: str) -> str:
        version = self._version(path)

        def copy(local: Path) -> None:
            with self._progress(path) as callback:
                self.files.get_file(path, str(local), callback=callback)
            # An object that is stored compressed arrives larger than its listed size.
            if self._version(path) != version or local.stat().st_size < version["size"]:
                raise OSError(f"{path} changed or was cut short during the download")

        return _cached(f"{self.scheme}://{path}", version, copy)

    def _progress(self, path: str) -> Any:
        callbacks = importlib.import_module("fsspec.callbacks")
        if not _shows_progress():
            return callbacks.Callback()
        style = {"unit": "B", "unit_scale": True, "leave": False}
        return callbacks.TqdmCallback({"desc": visible(f"{self.scheme}://{path}"), **style})


class _Repository(NamedTuple):
    repo_id: str
    repo_type: str
    revision: str | None


class _Hub:
    """A Hugging Face repository. Files go to the hub's own cache, which transformers shares."""

    def __init__(self, url: str) -> None:
        from urllib.parse import unquote

        match = _HUB_PATH.fullmatch(url)
        if not match:
            raise Error(f"{url}: expected hf://[datasets/]OWNER/NAME[@REVISION][/PATH]")
        revision = match["revision"] and unquote(match["revision"])
        self.repository = _Repository(match["repository"], match["kind"] or "model", revision)
        self.path: str = match["path"]
        self.hub = importlib.import_module("huggingface_hub")

    def is_below_root(self) -> bool:
        return bool(self.path)

    def download(self, path: str, weights: bool) -> str | None:
        commit, files = self._list_files()
        pinned = self.repository._replace(revision=commit)._asdict()

        def get(name: str) -> str:
            with self._progress():
                return str(self.hub.hf_hub_download(filename=name, **pinned))

        if path in files:
            return get(path)
        prefix = path + "/" if path else ""
        below = [name.removeprefix(prefix) for name in files if name.startswith(prefix)]
        names = [name for name in below if "/" not in name]
        chosen = _choose_files(names, weights, lambda name: get(prefix + name))
        folders = [get(prefix + name).removesuffix("/" + name) for name in chosen]
        return folders[0] if folders else None

    def upload(self, local: str) -> None:
        with self._progress():
            self.hub.upload_file(
                path_or_fileobj=local, path_in_repo=self.path, **self.repository._asdict()
            )

    def _list_files(self) -> tuple[str, list[str]]:
        """The commit and its files. Offline, the last listing tells a whole folder from a part."""
        record = cache_folder() / "hub" / f"{_digest(tuple(self.repository))}.json"
        is_offline = importlib.import_module("huggingface_hub.constants").HF_HUB_OFFLINE
        if is_offline and record.exists():
            commit, files = json.loads(record.read_bytes())
            return commit, files
        info = self.hub.repo_info(**self.repository._asdict(), timeout=30)
        listing = info.sha, [file.rfilename for file in info.siblings]
        record.parent.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=record.parent, delete=False) as partial:
            json.dump(listing, partial)
        os.replace(partial.name, record)
        return listing

    @contextmanager
    def _progress(self) -> Iterator[None]:
        switches = importlib.import_module("huggingface_hub.utils")
        silences = not _shows_progress() and not switches.are_progress_bars_disabled()
        if silences and os.environ.get("HF_HUB_DISABLE_PROGRESS_BARS") is None:
            switches.disable_progress_bars()
            try:
                yield
            finally:
                switches.enable_progress_bars()
        else:
            yield
