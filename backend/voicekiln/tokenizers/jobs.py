"""The jobs behind the Tokenize tab."""

KINDS = {
    "tokenize": "voicekiln.workflows.tokenize:tokenize_clips",
    "preview": "voicekiln.workflows.tokenize:preview_clip",
    "action": "voicekiln.workflows.tokenize:run_action",
}
