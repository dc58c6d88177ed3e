"""The jobs behind the Tokenize tab."""

KINDS = {
    "tokenize": "voicekiln.tokenizers.examining:tokenize_clips",
    "preview": "voicekiln.tokenizers.examining:preview_clip",
    "action": "voicekiln.tokenizers.examining:run_action",
}
