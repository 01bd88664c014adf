"""A job's identity, and the files that it carries to its workers: `--models` and the pipeline's file options."""

from __future__ import annotations

import hashlib
import inspect
import tempfile
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from inkmill.errors import SetupError
from inkmill.nets.models import BUNDLED
from inkmill.pipeline import Pipeline, load_pipeline, pipeline_class
from inkmill_worker.job.model import Identity, Job, Request
from inkmill_worker.store import S3, Store, absolute, locate, open_store
from inkmill_worker.store.keys import CARRIED
from inkmill_worker.system.faults import disk_faults

_MODELS = "--models"
_FOLDER = "folder"
_loaded: dict[tuple[str, Path, str], Pipeline] = {}


class Bundle(NamedTuple):
    """Local files, by their names in an archive. All of them lie under one top name."""

    files: Mapping[str, Path]

    @classmethod
    def of(cls, path: Path) -> Bundle:
        if path.is_file():
            return cls({path.name: path})
        # Unlike rglob, glob follows a linked subfolder.
        found = {file.relative_to(path).as_posix(): file for file in {*path.rglob("*"), *path.glob("*/**/*")}}
        visible = sorted(name for name in found if "/." not in f"/{name}" and found[name].is_file())
        return cls({f"{_FOLDER}/{name}": found[name] for name in visible})

    def digest(self) -> str:
        whole = hashlib.sha256()
        for name, path in self.files.items():
            with disk_faults(path), path.open("rb") as file:
                whole.update(name.encode(errors="replace") + hashlib.file_digest(file, "sha256").digest())
        return whole.hexdigest()


class Setup(NamedTuple):
    """A request's pipeline, checked on this machine."""

    pipeline: Pipeline
    identity: Identity
    options: dict[str, Any]
    bundles: dict[str, tuple[str, Bundle]]
    """By option: the archive's name and its files."""
    local_options: dict[str, Any]
    local_models: Path | None

    def carry(self, store: Store) -> dict[str, str]:
        for name, bundle in self.bundles.values():
            if not store.stat(key := f"{CARRIED}/{name}"):
                with store.writing(key) as file, zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
                    for member, path in bundle.files.items():
                        archive.write(path, member)
        return {option: name for option, (name, _) in self.bundles.items()}


def set_up(request: Request, scratch: Path) -> Setup:
    """Raises now whatever would otherwise fail every page."""
    kind = pipeline_class(request.pipeline)
    defaults = {name: parameter.default for name, parameter in inspect.signature(kind).parameters.items()}
    options = {name: value for name, value in request.options.items() if value != defaults.get(name, ...)}
    paths = {name: _local(f"--{name}", options[name], scratch) for name in kind.file_options if name in options}
    models = _local(_MODELS, request.models, scratch) if request.models else None
    local_options = options | {name: str(path) for name, path in paths.items()}
    pipeline = load_pipeline(request.pipeline, models, request.device, **local_options)
    pipeline.check()

    bundles = {name: Bundle.of(path) for name, path in paths.items()}
    weights = [pipeline.models.path(name) for name in pipeline.weights]
    if own := {f"{_FOLDER}/{path.name}": path for path in weights if path.parent != BUNDLED}:
        bundles[_MODELS] = Bundle(own)
    elif models and weights and models != BUNDLED:
        names = ", ".join(path.name for path in weights)
        raise SetupError(f"{request.models} holds none of the {request.pipeline} pipeline's models: {names}.")
    digests = {name: bundle.digest() for name, bundle in bundles.items()}
    identity = Identity(
        request.pipeline, options | {name: digests[name] for name in paths}, _weights(pipeline), request.group_by
    )
    options |= {name: absolute(options[name]) for name in paths}
    archives = {name: (f"{digests[name]}.zip", bundle) for name, bundle in bundles.items()}
    return Setup(pipeline, identity, options, archives, local_options, models)


def unpacked_pipeline(job: Job, scratch: Path, device: str) -> Pipeline:
    """The job's pipeline, over copies in `scratch` of the files that it carries."""
    paths = {option: _unpacked(job.store, name, scratch) for option, name in job.plan.carried.items()}
    models = paths.pop(_MODELS, None)
    options = job.plan.options | {option: str(path) for option, path in paths.items()}
    return load_pipeline(job.plan.identity.pipeline, models, device, **options)


def working_pipeline(job: Job, scratch: Path, device: str) -> Pipeline:
    """The same, proved to give the job's results, and kept for the next shard."""
    key = repr(job.plan.identity), scratch, device
    if key not in _loaded:
        pipeline = unpacked_pipeline(job, scratch, device)
        ours, wanted = _weights(pipeline), job.plan.identity.weights
        if other := sorted(name for name in ours.keys() | wanted.keys() if ours.get(name) != wanted.get(name)):
            raise SetupError(
                f"This worker has other weights than the job for {', '.join(other)}. "
                "Give the workers the same release of inkmill as the driver."
            )
        pipeline.check()
        if len(_loaded) >= 3:
            del _loaded[next(iter(_loaded))]
        _loaded[key] = pipeline
    return _loaded[key]


def _weights(pipeline: Pipeline) -> dict[str, str]:
    return {name: pipeline.models.digest(name) for name in pipeline.weights}


def _local(option: str, address: str | Path, scratch: Path) -> Path:
    """A local path as it is, or a copy of what lies in S3."""
    path = Path(address).expanduser()
    if absolute(address).startswith(S3):
        parent, key = locate(address)
        path = Path(tempfile.mkdtemp(dir=scratch)) / (Path(key).name or _FOLDER)
        copies, folder = open_store(path), open_store(address)
        if key and parent.stat(key):
            open_store(path.parent).write(path.name, parent.read(key))
        else:
            for found in folder.list():
                copies.write(found.key, folder.read(found.key))
    if not path.exists():
        raise SetupError(f"{option}: {address} does not exist.")
    return path


def _unpacked(store: Store, name: str, scratch: Path) -> Path:
    folder = scratch / Path(name).stem
    if not folder.exists():
        with disk_faults(scratch), tempfile.TemporaryDirectory(dir=scratch) as parent:
            draft = Path(parent) / "draft"
            draft.mkdir()
            with store.open(f"{CARRIED}/{name}") as file, zipfile.ZipFile(file) as archive:
                archive.extractall(draft)
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists():
                    raise
    return next(folder.iterdir(), folder)
