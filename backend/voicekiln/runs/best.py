from voicekiln.runs.exports import *  # noqa: F403
