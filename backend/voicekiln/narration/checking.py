"""Whisper listens to each sentence, to find those that a person should."""

from voicekiln.audio.distance import normalize_for_scoring
from voicekiln.audio.encoder import RATE
from voicekiln.narration.records import Script
from voicekiln.narration.takes import Take
from voicekiln.progress import Progress
from voicekiln.project.project import Project
from voicekiln.scoring.intelligibility import WerScorer

DOUBTFUL = 0.2  # of a sentence's words misheard; Whisper alone misspells about a name in a sentence
AT_A_TIME = 12


def check_takes(project: Project, script: Script, language: str, progress: Progress, device: str) -> None:
    texts = {Take(project, script.key(line)): line.spoken for line in script.lines if line.spoken}
    if not (unchecked := [take for take in texts if not take.verdict()]):
        return
    whisper = WerScorer(language, progress, device)
    for start in range(0, len(unchecked), AT_A_TIME):
        progress.update("Checking the sentences with Whisper", start, len(unchecked))
        takes = unchecked[start : start + AT_A_TIME]
        clips = [normalize_for_scoring(take.samples(), RATE) for take in takes]
        rates, _ = whisper.error_rates(clips, [texts[take] for take in takes])
        for take, clip, rate in zip(takes, clips, rates, strict=True):
            heard = whisper.hear([clip])[0] if rate > DOUBTFUL else None  # alone, without its neighbours' words
            doubtful = heard is not None and whisper.error_rate(texts[take], heard) > DOUBTFUL
            take.save_verdict(f'Whisper heard "{heard}"' if doubtful else None)
