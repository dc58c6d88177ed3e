"""English shorthand that espeak misreads, written out. Plain digits stay, as does whatever is ambiguous."""

from voicekiln.text.english import abbreviations, dates, quantities, roman_numerals


def write_out(text: str) -> str:
    # Addresses need their house numbers, and years must not be taken from amounts, so the order matters.
    for module in (abbreviations, roman_numerals, quantities, dates):
        for pattern, replacement in module.RULES:
            text = pattern.sub(replacement, text)
    return text
