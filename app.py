"""Start Voicekiln from a checkout. `python app.py --help` lists the commands."""

from voicekiln_ui.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
