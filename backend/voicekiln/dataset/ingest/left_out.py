from voicekiln.dataset.ingest.store import *  # noqa: F403
