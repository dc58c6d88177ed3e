def make_settings(folder):
    """Crops that only some of the test clips fill, so that batches have padding."""
    small = {"size": "tiny", "batch_size": 2, "crop_seconds": 1.4, "negatives": 10, "dropout": 0}
    return small | {"training_subset": 1, "device": "cpu", "score": False}
