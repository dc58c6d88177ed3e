from voicekiln.scoring.tables import *  # noqa: F403
