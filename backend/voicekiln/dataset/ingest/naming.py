from voicekiln.dataset.ingest.uploads import *  # noqa: F403
