"""The jobs behind the Listen tab."""

KINDS = {
    "score": "voicekiln.scoring.assessing:score_job",
    "export": "voicekiln.exporting.finishing:export_job",
}
