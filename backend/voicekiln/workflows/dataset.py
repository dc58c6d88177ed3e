from voicekiln.workflows.dataset_jobs import *  # noqa: F403
