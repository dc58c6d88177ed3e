"""What a trained model takes and gives. Listening, scoring and exporting go by this, never by a recipe's name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelKind:
    noun: str  # what a run makes
    verb: str  # on the button that tries it
    hub_task: str  # the Hugging Face Hub's pipeline tag
    measures: tuple[str, ...]  # keys of scoring's MEASURES; the first ranks the checkpoints
    longest_input_s: float | None = None  # of the recording that it takes; None if it takes text
    gives_sound: bool = True
    restores: bool = False  # its trial recordings are damaged first, and are scored as the mark to beat

    @property
    def takes_text(self) -> bool:
        return self.longest_input_s is None


_OF_A_VOICE = ("likeness", "wer", "quality", "mel_distance")

SPEAKS = ModelKind("voice", "Speak", "text-to-speech", _OF_A_VOICE)
RESPEAKS = ModelKind("voice", "Re-speak", "audio-to-audio", _OF_A_VOICE, longest_input_s=120)
CLEANS = ModelKind("enhancer", "Clean up", "audio-to-audio", ("si_sdr", "wer", "quality"), 30 * 60, restores=True)
ENCODES = ModelKind("encoder", "Analyse", "feature-extraction", (), longest_input_s=30, gives_sound=False)
