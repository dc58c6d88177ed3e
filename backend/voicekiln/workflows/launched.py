"""Training in the processes that torchrun or `accelerate launch` has started, with no detached worker."""

import logging

from voicekiln.jobs.queue import add_job, log_path
from voicekiln.jobs.worker import log_to, run_job
from voicekiln.library.projects import Library
from voicekiln.project.project import Project
from voicekiln.training import distributed
from voicekiln.workflows.commands import project_for
from voicekiln.workflows.spec import Spec


def train_as_rank_zero(library: Library, spec: Spec) -> tuple[Project, int]:
    with distributed.initialized_if_launched():
        project = project_for(library, spec)
        job_id, is_new = add_job(project, "pipeline", {"spec": spec.model_dump(mode="json")})
        if is_new:
            log_path(project, job_id).parent.mkdir(exist_ok=True)
            log_to(logging.StreamHandler())
            log_to(logging.FileHandler(log_path(project, job_id), encoding="utf-8"))
            run_job(project, job_id)
    return project, job_id
