from voicekiln.workflows.deletion import *  # noqa: F403
