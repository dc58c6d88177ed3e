"""A very small Whisper, for the feature loss."""


def make_whisper(folder):
    import torch
    from transformers import WhisperConfig, WhisperModel

    shape = {
        f"{side}_{part}": 1 for side in ("encoder", "decoder") for part in ("layers", "attention_heads", "ffn_dim")
    }
    tokens = dict.fromkeys(("pad_token_id", "bos_token_id", "eos_token_id", "decoder_start_token_id"), 0)
    torch.manual_seed(0)
    WhisperModel(WhisperConfig(**shape, **tokens, d_model=8, vocab_size=2, init_std=0.3)).save_pretrained(folder)
    return folder
