from voicekiln.dataset.files import *  # noqa: F403
