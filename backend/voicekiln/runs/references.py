from voicekiln.runs.records import *  # noqa: F403
