from voicekiln.workflows.status import *  # noqa: F403
