"""What reads a job: worked out by the driver, and checked by each worker."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from inkmill.errors import SetupError
from inkmill.nets.models import BUNDLED
from inkmill.pipeline import Pipeline, load_pipeline, pipeline_class
from inkmill_worker.job.bundles import Bundle, local_copy, unpacked
from inkmill_worker.job.model import Identity, Job, JobRequest, Plan
from inkmill_worker.store import absolute

_MODELS = "--models"
_MAX_LOADED_PIPELINES = 3
_loaded: dict[tuple[str, Path, str], Pipeline] = {}


class Setup(NamedTuple):
    """A request's pipeline, checked on this machine."""

    pipeline: Pipeline
    identity: Identity
    options: dict[str, Any]
    bundles: dict[str, Bundle]
    """By option."""
    local_options: dict[str, Any]
    local_models: Path | None

    def judges_otherwise(self, plan: Plan) -> bool:
        return any(plan.options.get(name) != self.options.get(name) for name in self.pipeline.judging_options)


@cache
def release() -> str:
    return metadata.version("inkmill")


def set_up(request: JobRequest, scratch: Path) -> Setup:
    """Raises now whatever would otherwise fail every page."""
    kind = pipeline_class(request.pipeline)
    defaults = {name: parameter.default for name, parameter in inspect.signature(kind).parameters.items()}
    options = {name: value for name, value in request.options.items() if value != defaults.get(name, ...)}
    paths = {name: local_copy(f"--{name}", options[name], scratch) for name in kind.file_options if name in options}
    models = local_copy(_MODELS, request.models, scratch) if request.models else None
    local_options = options | {name: str(path) for name, path in paths.items()}
    pipeline = load_pipeline(request.pipeline, models, request.device, **local_options)
    pipeline.check()

    bundles = {name: Bundle.of(path) for name, path in paths.items()}
    weights = [pipeline.models.path(name) for name in pipeline.weights]
    if own := [path for path in weights if path.parent != BUNDLED]:
        bundles[_MODELS] = Bundle.as_folder(own)
    elif models and weights and models != BUNDLED:
        names = ", ".join(path.name for path in weights)
        raise SetupError(f"{request.models} holds none of the {request.pipeline} pipeline's models: {names}.")
    reading_options = {name: value for name, value in options.items() if name not in pipeline.judging_options}
    identity = Identity(
        pipeline=request.pipeline,
        options=reading_options | {name: bundles[name].digest for name in paths},
        weights=_weights(pipeline),
        group_by=request.group_by,
        revision=pipeline.revision,
        engines=pipeline.engines(),
    )
    options |= {name: absolute(options[name]) for name in paths}
    return Setup(pipeline, identity, options, bundles, local_options, models)


def difference(plan: Plan, ours: Identity) -> str | None:
    """Why the plan's rows cannot stand beside those that would be read now."""
    theirs = plan.identity
    if theirs.pipeline != ours.pipeline:
        return f"its pipeline is {theirs.pipeline}"
    if theirs.revision != ours.revision:
        return (
            f"inkmill {plan.release} read it with revision {theirs.revision} of {ours.pipeline}, whose results differ "
            f"from those of revision {ours.revision}"
        )
    for kind in ("options", "weights", "engines"):
        if names := _differing(getattr(theirs, kind), getattr(ours, kind)):
            return f"it was run with other {kind} ({names})"
    if theirs.group_by != ours.group_by:
        return f"it was run with --group-by {theirs.group_by}"
    return None


def unpacked_pipeline(job: Job, scratch: Path, device: str) -> Pipeline:
    """The job's pipeline, over copies in `scratch` of its bundles."""
    paths = {option: unpacked(job.store, name, scratch) for option, name in job.plan.carried.items()}
    models = paths.pop(_MODELS, None)
    options = job.plan.options | {option: str(path) for option, path in paths.items()}
    return load_pipeline(job.plan.identity.pipeline, models, device, **options)


def working_pipeline(job: Job, scratch: Path, device: str) -> Pipeline:
    """The same, proved to give the job's results, and kept for the next shard."""
    plan = job.plan
    if plan.release != release():
        raise SetupError(
            f"This worker runs inkmill {release()}, and the job's driver {plan.release}. Give them the same release."
        )
    key = repr((plan.identity, plan.options)), scratch, device
    if key not in _loaded:
        pipeline = unpacked_pipeline(job, scratch, device)
        _require_identity(pipeline, plan.identity)
        if len(_loaded) >= _MAX_LOADED_PIPELINES:
            del _loaded[next(iter(_loaded))]
        _loaded[key] = pipeline
    return _loaded[key]


def _require_identity(pipeline: Pipeline, wanted: Identity) -> None:
    same_code = "Give the workers the same release of inkmill as the driver."
    if pipeline.revision != wanted.revision:
        raise SetupError(
            f"This worker has revision {pipeline.revision} of {wanted.pipeline}, and the job {wanted.revision}. "
            + same_code
        )
    if names := _differing(_weights(pipeline), wanted.weights):
        raise SetupError(f"This worker has other weights than the job for {names}. {same_code}")
    pipeline.check()
    if names := _differing(pipeline.engines(), wanted.engines):
        raise SetupError(f"This worker has another {names} than the job. Install the driver's on the workers.")


def _weights(pipeline: Pipeline) -> dict[str, str]:
    return {name: pipeline.models.digest(name) for name in pipeline.weights}


def _differing(first: Mapping[str, Any], second: Mapping[str, Any]) -> str:
    return ", ".join(name for name in sorted({*first, *second}) if first.get(name) != second.get(name))
