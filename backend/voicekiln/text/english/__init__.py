"""English shorthand that espeak misreads, written out. Plain digits stay, as does whatever is ambiguous."""

from voicekiln.text.english import abbreviations, dates, quantities, roman_numerals

# Addresses need their house numbers, and years must not be taken from amounts, so the order matters.
RULES = [*abbreviations.RULES, *roman_numerals.RULES, *quantities.RULES, *dates.RULES]
