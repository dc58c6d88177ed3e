"""A survey of the files on offer: every row and file ends as an entry, is used, or is explained."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from voicekiln import wording
from voicekiln.audio.wav_header import wav_lengths
from voicekiln.dataset.files import File, Tree
from voicekiln.dataset.import_options import ImportChoices
from voicekiln.dataset.layouts.audio_lookup import AudioLookup
from voicekiln.dataset.layouts.dispatch import Dispatcher, is_auxiliary
from voicekiln.dataset.layouts.entries import Entry, TableView
from voicekiln.dataset.layouts.reader import Context
from voicekiln.dataset.layouts.recording_notes import recording_notes
from voicekiln.dataset.limits import MAX_CLIP_S
from voicekiln.dataset.rejections import Kind, Rejection
from voicekiln.errors import InputError, suggestion

_MOST_NAMED = 10
_STRESS_MARKS = re.compile("[ˈˌ]")


@dataclass
class Survey:
    layout: str = "loose"
    entries: list[Entry] = field(default_factory=list)
    rejected: list[Rejection] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    tables: list[TableView] = field(default_factory=list)
    speakers: dict[str, int] = field(default_factory=dict)  # entries of each, before one was chosen


def survey(tree: Tree, choices: ImportChoices, held: Collection[File] = ()) -> Survey:
    """`held` are a project's clips, which a list may name if it comes without recordings."""
    is_alone = not any(file.is_audio for file in tree.files)
    context = Context(tree, AudioLookup(replace(tree, files=[*held]) if is_alone else tree), choices)
    readings = Dispatcher(context).read_all()
    found = Survey(rejected=list(tree.rejected))
    layouts: Counter[str] = Counter()
    for reading in readings:
        found.entries += reading.entries
        found.rejected += reading.rejected
        found.notes += [note for note in reading.notes if note not in found.notes]
        found.tables += [reading.table] if reading.table else []
        layouts[reading.layout] += len(reading.entries) + len(reading.rejected)
    found.layout = next((layout for layout, _ in layouts.most_common() if layout != "loose"), "loose")
    for encoding, files in Counter(context.guessed_encodings.values()).items():
        found.notes.append(
            f"Read {wording.count(files, 'text file')} as {encoding}. If letters look wrong, set the encoding."
        )
    _merge_repeats(found)
    _drop_phonemes(found)
    found.entries = [replace(entry, text=None) if _has_lost_words(entry) else entry for entry in found.entries]
    _attach_tokens(found, tree)
    _choose_speaker(found, choices.speaker)
    found.notes += recording_notes(dict.fromkeys(entry.audio for entry in found.entries))
    auxiliary = [file.name for file in tree.files if is_auxiliary(file) and file.base != "project.json"]
    if auxiliary and not tree.chosen:
        named = ", ".join(auxiliary[:_MOST_NAMED]) + ", …" * (len(auxiliary) > _MOST_NAMED)
        found.notes.append(f"Skipped {wording.count(len(auxiliary), 'file')} with no clips to use: {named}")
    return found


def _merge_repeats(found: Survey) -> None:
    """Common Voice and others list a clip once in a whole list and again in a split, which is no rejection."""
    kept: dict[object, Entry] = {}
    for entry in found.entries:
        key = (entry.audio, entry.start, entry.end, entry.sources if entry.is_cue else None)
        earlier = kept.setdefault(key, entry)
        if earlier is entry:
            continue
        files = [source.rpartition(":")[0] for source in (*entry.sources, *earlier.sources)]
        if files[0] not in files[1:] and (entry.text == earlier.text or not (entry.text and earlier.text)):
            kept[key] = replace(
                earlier,
                sources=earlier.sources + entry.sources,
                text=earlier.text or entry.text,
                speaker=earlier.speaker or entry.speaker,
                description=earlier.description or entry.description,
                split=max(earlier.split or "", entry.split or "") or None,  # validation wins, to keep it unseen
            )
        else:
            other_text = "" if entry.text == earlier.text else " with another text"
            reason = f"{entry.audio.base} is already listed at {earlier.sources[0]}{other_text}"
            found.rejected.append(Rejection(entry.sources[0], reason, Kind.DUPLICATE))
    found.entries = list(kept.values())


def _drop_phonemes(found: Survey) -> None:
    texts = [entry.text for entry in found.entries if entry.text]
    if sum(bool(_STRESS_MARKS.search(text)) for text in texts) * 2 > len(texts):
        found.entries = [replace(entry, text=None) for entry in found.entries]
        found.notes.append("The list holds phonemes in place of text, so Whisper writes the text.")


def _has_lost_words(entry: Entry) -> bool:
    """Then Whisper writes what is left. A long recording's slices are matched to its text anyway."""
    path = entry.audio.path
    lengths = wav_lengths(path) if entry.text and entry.start is None and path.is_file() else None
    return bool(lengths and lengths.is_cut_short and lengths.actual_s <= MAX_CLIP_S)


def _attach_tokens(found: Survey, tree: Tree) -> None:
    tokens = {file.name: file for file in tree.files if file.suffix == ".npz"}
    for index, entry in enumerate(found.entries if tokens else []):
        above = entry.audio.folder.rpartition("/")[0]
        names = (f"{folder}/tokens/{entry.audio.stem}.npz".lstrip("/") for folder in (above, entry.audio.folder))
        if entry.start is None and (name := next((name for name in names if name in tokens), None)):
            found.entries[index] = replace(entry, tokens=tokens[name])
    unused = set() if tree.chosen else set(tokens.values()) - {entry.tokens for entry in found.entries}
    found.rejected += [
        Rejection(name, "it holds no clip's tokens", Kind.UNUSED) for name in tokens if tokens[name] in unused
    ]


def _choose_speaker(found: Survey, speaker: str | None) -> None:
    found.speakers = dict(Counter(entry.speaker for entry in found.entries if entry.speaker).most_common())
    if speaker is None:
        if len(found.speakers) > 1:
            found.notes.append(f'The data names {len(found.speakers)} speakers. For one voice, choose a "speaker".')
        return
    if speaker not in found.speakers:
        advice = suggestion(speaker, list(found.speakers)[:20]) if found.speakers else "It names none: choose none."
        raise InputError(f'The data has no speaker "{speaker}". {advice}')
    for entry in found.entries:
        if entry.speaker != speaker:
            found.rejected += [
                Rejection(source, "it is by another speaker than the chosen one", Kind.OTHER_SPEAKER)
                for source in entry.sources
            ]
    found.entries = [entry for entry in found.entries if entry.speaker == speaker]
