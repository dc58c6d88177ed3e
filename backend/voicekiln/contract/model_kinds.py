from voicekiln.contract.recipe import *  # noqa: F403
