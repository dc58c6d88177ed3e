from contextlib import contextmanager

from voicekiln.jobs.liveness import named_lock
from voicekiln.jobs.queue import add_job, lock_name, update_job


@contextmanager
def at_work(project, kind, status="running", ending=None, **columns):
    """A job that counts as alive during the block, with no worker. Gives its id."""
    job_id, _ = add_job(project, kind, {"status": status})
    with named_lock(*lock_name(project, job_id)):
        update_job(project, job_id, status=status, **columns)
        yield job_id
        update_job(project, job_id, **(ending or {"status": "finished"}))
