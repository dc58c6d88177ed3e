"""The parts of a language code such as "en_GB"."""

SPANISH_AMERICA = {
    "AR": "Argentina", "BO": "Bolivia", "CL": "Chile", "CO": "Colombia", "CR": "Costa Rica", "CU": "Cuba",
    "DO": "Dominican Republic", "EC": "Ecuador", "SV": "El Salvador", "GT": "Guatemala", "HN": "Honduras",
    "MX": "Mexico", "NI": "Nicaragua", "PA": "Panama", "PY": "Paraguay", "PE": "Peru", "PR": "Puerto Rico",
    "US": "United States", "UY": "Uruguay", "VE": "Venezuela",
}  # fmt: skip


def family_of(language: str) -> str:
    return language.partition("_")[0]


def region_of(language: str) -> str:
    """Empty if the code names none."""
    return language.partition("_")[2]


def is_american_spanish(language: str) -> bool:
    """Spoken without Spain's θ, as by espeak's voice "es-419"."""
    return family_of(language) == "es" and region_of(language) in SPANISH_AMERICA
