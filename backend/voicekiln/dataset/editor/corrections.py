from voicekiln.dataset.editor.ljspeech import *  # noqa: F403
