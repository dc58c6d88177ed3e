"""`python -m voicekiln_ui`, for where the `voicekiln` script is not on PATH."""

from voicekiln_ui.cli import main

raise SystemExit(main())
