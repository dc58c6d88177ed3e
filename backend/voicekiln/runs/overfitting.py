from voicekiln.runs.history import *  # noqa: F403
