"""Blind A/B tests: two voices in a shuffled order and at one loudness, named only once the votes are in."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from voicekiln.audio.decode import read_audio, resample
from voicekiln.audio.encode import write_audio
from voicekiln.audio.levels import frame_levels_db, speech_level_db, trim_silence
from voicekiln.audio.types import Audio
from voicekiln.contract.recipe import SynthesisOptions
from voicekiln.errors import InputError
from voicekiln.files import fingerprint
from voicekiln.project.project import Project
from voicekiln.project.read_cache import cached_per_poll
from voicekiln.runs.records import CheckpointRef, get_run
from voicekiln.runs.test_sentences import real_recording, unseen_sentences
from voicekiln.speaking.client import SPEECH_FOLDER, SynthesisClient
from voicekiln.speaking.voices import NamedVoice, label_of, list_voices
from voicekiln.wording import count

QUESTIONS = ("Which sounds more like the speaker?", "Which sounds more natural?", "Which is easier to understand?")
VOTES = ("A", "B", "same")
ROUNDS = 10  # with fewer than six, no result could be told from chance
SPEECH_LEVEL_DB = -23.0


@dataclass(frozen=True)
class Round:
    test: int
    number: int
    text: str
    reference: str | None
    swapped: bool
    vote: str | None


@dataclass(frozen=True)
class BlindTest:
    id: int
    one: str
    other: str
    question: str
    stamp: str
    ended: bool
    rounds: list[Round]

    @property
    def current(self) -> Round | None:
        return None if self.ended else next((entry for entry in self.rounds if not entry.vote), None)

    def preferred(self, entry: Round) -> str | None:
        if entry.vote not in ("A", "B"):
            return None
        return self.other if (entry.vote == "A") == bool(entry.swapped) else self.one

    def reveal(self) -> list[list[str]]:
        """For each vote: the sentence, who A and B were, and the choice. Nothing while the test is open."""
        rows = []
        for entry in [] if self.current else [entry for entry in self.rounds if entry.vote]:
            order = (self.other, self.one) if entry.swapped else (self.one, self.other)
            chosen = self.preferred(entry)
            rows.append([entry.text, *map(label_of, order), label_of(chosen) if chosen else "No difference"])
        return rows

    def outcome(self) -> str:
        choices = [self.preferred(entry) for entry in self.rounds if entry.vote]
        (fewer, loser), (more, winner) = sorted((choices.count(name), name) for name in (self.one, self.other))
        tally = (
            f"{self.question} You chose “{label_of(winner)}” {count(more, 'time')} and “{label_of(loser)}” "
            f"{count(fewer, 'time')}, and heard no difference {count(choices.count(None), 'time')}."
        )
        if sign_test(more, fewer) <= 0.05:
            return f"{tally} That is a clear preference for “{label_of(winner)}”."
        return f"{tally} Guessing could give the same result, so call it a tie."


def start_test(one: NamedVoice, other: NamedVoice, question: str) -> BlindTest:
    if question not in QUESTIONS:
        raise InputError("Choose a question to answer first.")
    if not (one.kind.takes_text and other.kind.takes_text):
        raise InputError("A blind test is between two voices that speak a text. Choose two such voices.")
    if one.source == other.source:
        raise InputError("Those two are the same voice. Choose another one to compare with.")
    if open_test(one.run.project):
        raise InputError("A blind test is under way. Finish it, or press End the test, before you start another.")
    trained_on = {clip.text for clip in other.run.snapshot()["train"]}
    texts = [sentence.text for sentence in unseen_sentences(one.run)]
    texts = [text for text in texts if text not in trained_on] or texts
    if not texts:
        raise InputError("Every sentence was trained on, so none is left to test with. Add clips and train again.")
    shuffler = random.SystemRandom()
    swaps = shuffler.sample([False, True] * (ROUNDS // 2), ROUNDS)  # each voice is A as often as the other
    with one.run.project.transaction() as db:
        db.execute("UPDATE blind_tests SET ended = 1")
        sql = "INSERT INTO blind_tests (one, other, question, stamp) VALUES (?, ?, ?, ?)"
        test_id = db.execute(sql, [one.name, other.name, question, _stamp(one, other)]).lastrowid
        for number, (swapped, text) in enumerate(zip(swaps, cycle(shuffler.sample(texts, len(texts)))), 1):
            real = real_recording(one.run, text)
            row = [test_id, number, text, real and real.audio, swapped]
            db.execute("INSERT INTO blind_rounds VALUES (?, ?, ?, ?, ?, NULL)", row)
    return blind_tests(one.run.project)[0]


@cached_per_poll
def blind_tests(project: Project) -> list[BlindTest]:
    """Newest first. Only the newest can be open."""
    rounds = [Round(**row) for row in project.query("SELECT * FROM blind_rounds ORDER BY number")]
    tests = project.query("SELECT * FROM blind_tests ORDER BY id DESC")
    return [BlindTest(**test, rounds=[entry for entry in rounds if entry.test == test["id"]]) for test in tests]


def open_test(project: Project) -> BlindTest | None:
    return next((test for test in blind_tests(project) if test.current), None)


def round_audio(project: Project, speaker: SynthesisClient, test: BlindTest, entry: Round) -> list[str]:
    """A and B as paths within the project, under names that give nothing away. Ends a test that cannot go on."""
    paths = [f"{SPEECH_FOLDER}/{fingerprint('blind', test.stamp, test.id, entry.number, side)}.wav" for side in "AB"]
    if not all(project.path(path).exists() for path in paths):
        sounds = matched(_speak_pair(project, speaker, test, entry))
        for path, sound in zip(paths, sounds[::-1] if entry.swapped else sounds, strict=True):
            write_audio(project.path(path), *sound, durable=False)
    return paths


def reference_text(project: Project, test: BlindTest, entry: Round) -> str:
    """What the round's real recording says, which is not always the round's sentence."""
    parts = get_run(project, CheckpointRef.parse(test.one).run_id).snapshot().values()
    return next((clip.text or "" for clips in parts for clip in clips if clip.audio == entry.reference), "")


def cast_vote(project: Project, test_id: int, number: int, vote: str) -> None:
    """The first vote in a round stands, so a double click counts once."""
    if vote not in VOTES:
        raise ValueError(f"A vote is one of {VOTES}")
    with project.connect() as db:
        db.execute(
            "UPDATE blind_rounds SET vote = ? WHERE test = ? AND number = ? AND vote IS NULL "
            "AND test IN (SELECT id FROM blind_tests WHERE NOT ended)",
            [vote, test_id, number],
        )


def end_test(project: Project) -> None:
    with project.connect() as db:
        db.execute("UPDATE blind_tests SET ended = 1")


def matched(sounds: Sequence[Audio]) -> list[Audio]:
    """At one rate and speech level, with the same margins: people take the louder of two for the better."""
    rate = max(sound.rate for sound in sounds)
    levelled = []
    for sound in sounds:
        samples = np.pad(trim_silence(resample(sound.samples, sound.rate, rate), rate, 0.05), rate // 10)
        levelled.append(samples * 10 ** ((SPEECH_LEVEL_DB - speech_level_db(frame_levels_db(samples, rate))) / 20))
    peak = max(float(np.abs(samples).max()) for samples in levelled)
    return [Audio(samples / max(1.0, peak / 0.99), rate) for samples in levelled]


def sign_test(more: int, fewer: int) -> float:
    """The chance of a split at least this uneven, either way, from guessing."""
    return min(1.0, 2 * sum(math.comb(more + fewer, k) for k in range(fewer + 1)) / 2 ** (more + fewer))


def _speak_pair(project: Project, speaker: SynthesisClient, test: BlindTest, entry: Round) -> list[Audio]:
    present = {voice.name: voice for voice in list_voices(project)}
    voices = [present[name] for name in (test.one, test.other) if name in present]
    takes = []
    if len(voices) == 2 and _stamp(*voices) == test.stamp:
        takes = [speaker.say(voice, entry.text, SynthesisOptions(seed=entry.number)) for voice in voices]
    # If the export was replaced meanwhile, the stored test now names the checkpoint that the old one was made from.
    stored = next((found for found in blind_tests(project) if found.id == test.id), test)
    if (stored.one, stored.other) != (test.one, test.other):
        return _speak_pair(project, speaker, stored, entry)
    if not takes:
        end_test(project)
        raise InputError("One of the two versions is gone, so the test has ended. Your votes so far are kept.")
    return [read_audio(project.path(take.audio)) for take in takes]


def _stamp(one: NamedVoice, other: NamedVoice) -> str:
    return fingerprint(one.source, other.source, one.run.created_at, other.run.created_at)
