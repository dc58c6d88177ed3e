"""Hugging Face's Parquet: metadata.parquet beside the recordings, or shards with the recordings inside."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from voicekiln import wording
from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.entries import BadFile, Reading
from voicekiln.dataset.layouts.headers import record_values
from voicekiln.dataset.layouts.reader import Context
from voicekiln.dataset.limits import MAX_UNPACKED_BYTES, MAX_ZIP_ENTRIES

SUFFIXES = (".parquet",)


def read(file: File, context: Context) -> Reading:
    reading = Reading("audiofolder")
    unpacked = 0
    for number, record in enumerate(_records(file), 1):
        values = record_values(record)
        cells = (value.get("bytes") if isinstance(value, dict) else value for value in record.values())
        audio = None
        if sound := next((cell for cell in cells if isinstance(cell, bytes)), None):
            if (unpacked := unpacked + len(sound)) > MAX_UNPACKED_BYTES:
                raise BadFile(f"it goes over the limit of {wording.size(MAX_UNPACKED_BYTES)} unpacked: divide it")
            member = f"{number}/{PurePosixPath(values.get('audio', '')).name or f'{file.stem}-{number}'}"
            audio = File(
                f"{file.name}/{member}", context.tree.scratch_file(member), file.container or file.path, member
            )
            audio.path.write_bytes(sound)
        context.add_row(reading, file, number, values, audio)
    return reading


def _records(file: File) -> Iterator[dict[str, Any]]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(file.path) as table:
            if table.metadata.num_rows > MAX_ZIP_ENTRIES:
                raise BadFile(f"it goes over the limit of {MAX_ZIP_ENTRIES:,} rows: divide it")
            for batch in table.iter_batches(batch_size=32):
                yield from batch.to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise BadFile("it is not a whole Parquet file: download it again") from error
