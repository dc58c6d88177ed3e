from voicekiln_ui.tabs.train.form import add_next_step as build

__all__ = ["build"]
