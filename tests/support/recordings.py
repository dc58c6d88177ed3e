import numpy as np
import soundfile

RATE = 22050
SENTENCES = [
    "Pass the salt.",
    "The kettle is on.",
    "Mind the gap.",
    "Who left it open?",
    "Rain again today.",
    "Feed the geese.",
    "We sail at dawn.",
    "That is my chair.",
    "Call me later.",
    "A very odd shoe.",
    "Look up now.",
    "Bring two cups.",
]


def hum(seconds, pitch_hz, seed=0, rate=RATE):
    """A wavering tone with harmonics and syllables, near enough to a voice for everything but a speech model."""
    time = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * np.cumsum(pitch_hz * (1 + 0.05 * np.sin(2 * np.pi * 1.5 * time + seed))) / rate
    tone = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 12))
    syllables = 0.55 - 0.45 * np.cos(2 * np.pi * 4 * time)
    noise = np.random.default_rng(seed).normal(0, 0.001, len(time))
    return (0.15 * tone * syllables + noise).astype(np.float32)


def write_recordings(folder):
    (folder / "wavs").mkdir(parents=True)
    for index in range(len(SENTENCES)):
        soundfile.write(folder / "wavs" / f"clip{index:02d}.wav", hum(1.1 + 0.05 * index, 150 + 5 * index, index), RATE)
    rows = "".join(f"clip{index:02d}|{text}\n" for index, text in enumerate(SENTENCES))
    (folder / "metadata.csv").write_text(rows, encoding="utf-8")
    return folder
