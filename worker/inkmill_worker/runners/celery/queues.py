"""The broker's queues, and which of them each stage of a job goes to."""

from inkmill.pipeline import STAGES, Pipeline, Stage

GPU_QUEUE = "gpu"
QUEUES = (*STAGES, GPU_QUEUE)

Routes = dict[Stage, str]


def routes_of(pipeline: Pipeline, gpu_queue: bool) -> Routes:
    """A stage has the queue of its own name, unless a GPU pool serves the job and the stage gains from one."""
    return {stage: GPU_QUEUE if gpu_queue and stage in pipeline.gpu_stages else stage for stage in STAGES}
