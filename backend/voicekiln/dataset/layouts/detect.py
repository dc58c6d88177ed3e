from voicekiln.dataset.layouts.survey import *  # noqa: F403
