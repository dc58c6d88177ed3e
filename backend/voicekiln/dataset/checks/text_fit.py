from voicekiln.dataset.checks.text_check import *  # noqa: F403
