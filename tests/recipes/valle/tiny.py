TINY_CODEC = {"codec": "fitted", "codec_levels": 3, "codec_codes": 16, "score": False, "batch_size": 2}


def make_settings(folder):
    return TINY_CODEC | {"prompt_seconds": 0.25, "generated_clips": 1}
