def make_settings(folder):
    every_damage = {f"{kind}_chance": 0.5 for kind in ("room", "band_limit", "equaliser", "codec")}
    small = {"batch_size": 2, "crop_seconds": 0.5, "learning_rate": 3e-3, "condition_dropout": 0.3}
    return small | every_damage | {"training_subset": 1, "device": "cpu", "score": False}
