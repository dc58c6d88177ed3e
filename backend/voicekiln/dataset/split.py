from voicekiln.runs.plan import *  # noqa: F403
