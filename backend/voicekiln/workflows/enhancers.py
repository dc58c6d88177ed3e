from voicekiln.workflows.clean import *  # noqa: F403
