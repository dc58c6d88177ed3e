from voicekiln.errors import *  # noqa: F403
