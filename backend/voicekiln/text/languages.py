"""The parts of a language code such as "en_GB"."""


def family_of(language: str) -> str:
    return language.partition("_")[0]


def region_of(language: str) -> str:
    """Empty if the code names none."""
    return language.partition("_")[2]
