from voicekiln.scoring.measures import *  # noqa: F403
