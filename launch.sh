#!/bin/sh
# Sets Voicekiln up if need be, and starts it. Arguments go to app.py: try --help.

script=$0
while [ -L "$script" ]; do
    target=$(readlink "$script")
    case $target in
        /*) script=$target ;;
        *) script=$(dirname "$script")/$target ;;
    esac
done
here=$(dirname "$script")

fits='import sys, sqlite3; sys.exit(not ((3, 11) <= sys.version_info < (3, 15) and sys.maxsize > 2**32))'
for python in "${VOICEKILN_PYTHON:-}" "$here/.venv/bin/python" python3 python3.13 python3.12 python3.11 python3.14 python; do
    if [ -n "$python" ] && "$python" -I -c "$fits" >/dev/null 2>&1; then
        exec "$python" "$here/scripts/launcher.py" "$@"
    fi
done

{
    echo "Voicekiln needs 64-bit Python 3.11 to 3.14, and found none."
    echo "  macOS:           install it from https://www.python.org/downloads/"
    echo "  Debian, Ubuntu:  sudo apt install python3 python3-venv   (Ubuntu 22.04: python3.11 python3.11-venv)"
    echo "  Fedora:          sudo dnf install python3.13"
    echo "Then start this again. If you have one somewhere else, put its path in VOICEKILN_PYTHON."
} >&2
exit 1
