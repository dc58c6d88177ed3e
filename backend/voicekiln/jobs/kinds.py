from voicekiln.jobs.queue import *  # noqa: F403
