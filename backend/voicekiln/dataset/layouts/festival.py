"""Festival's prompt list, txt.done.data: `( name "text" )` on each line."""

import re

from voicekiln.dataset.files import File
from voicekiln.dataset.layouts.entries import Reading
from voicekiln.dataset.layouts.reader import Context

_PROMPT = re.compile(r'\(\s*([^\s"“]+)\s+["“](.*)["”]\s*\)')


def read(file: File, context: Context) -> Reading | None:
    """None if the file is something else."""
    lines = [(number, line.strip()) for number, line in enumerate(context.text(file).lines, 1)]
    prompts = {number: _PROMPT.fullmatch(line) for number, line in lines if line and not line.startswith(";")}
    if sum(map(bool, prompts.values())) * 2 < max(len(prompts), 1):
        return None
    reading = Reading("festival")
    for number, prompt in prompts.items():
        if prompt:
            context.add_row(reading, file, number, {"audio": prompt[1], "text": re.sub(r'\\(["\\])', r"\1", prompt[2])})
        else:
            reading.reject(f"{file.name}:{number}", 'the line is not a prompt: write ( name "What is said." )')
    return reading
