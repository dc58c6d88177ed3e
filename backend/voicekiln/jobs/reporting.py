from voicekiln.jobs.worker import *  # noqa: F403
