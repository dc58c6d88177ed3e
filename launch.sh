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

uv_installer=https://astral.sh/uv/0.12.5/install.sh
own=$here/.python
# Debian's Python lacks ensurepip, and so cannot make an environment, until python3-venv is installed.
fits='import sys, sqlite3, ensurepip; sys.exit(not ((3, 11) <= sys.version_info < (3, 15) and sys.maxsize > 2**32))'

start_if_python_fits() {
    for python in "${VOICEKILN_PYTHON:-}" "$here/.venv/bin/python" "$own"/cpython-*/bin/python3 \
        python3 python3.13 python3.12 python3.11 python3.14 python; do
        if [ -n "$python" ] && "$python" -I -c "$fits" >/dev/null 2>&1; then
            exec "$python" "$here/scripts/launcher.py" "$@"
        fi
    done
}

may_fetch() {
    [ -n "${VOICEKILN_FETCH_PYTHON:-}" ] && return 0
    [ -t 0 ] || return 1
    printf 'Download one into %s, with uv from astral.sh? Nothing else on this computer changes. [Y/n] ' "$own"
    read -r answer || return 1
    case $answer in "" | [Yy]*) return 0 ;; *) return 1 ;; esac
}

fetch_python() {
    mkdir -p "$own/uv" || return 1
    if command -v curl >/dev/null; then
        curl -fsSL -o "$own/uv/install.sh" "$uv_installer"
    else
        wget -q -O "$own/uv/install.sh" "$uv_installer"
    fi &&
        UV_UNMANAGED_INSTALL=$own/uv sh "$own/uv/install.sh" &&
        "$own/uv/uv" python install 3.13 --install-dir "$own" --reinstall --no-bin --no-cache --no-config
}

start_if_python_fits "$@"
echo "Voicekiln needs 64-bit Python 3.11 to 3.14, and found none that it can use." >&2
if ! may_fetch >&2; then
    echo "Start this again in a terminal and answer yes, or set VOICEKILN_FETCH_PYTHON=1, and it downloads its own." >&2
elif fetch_python >&2; then
    start_if_python_fits "$@"
    echo "The downloaded Python does not run on this computer." >&2
else
    echo "Python could not be downloaded. Check the internet connection and that $here can be written to." >&2
fi
echo "Or install Python 3.13 yourself. If it is not on your PATH, put its path in VOICEKILN_PYTHON." >&2
exit 1
