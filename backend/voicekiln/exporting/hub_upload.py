from voicekiln.exporting.distribution import *  # noqa: F403
