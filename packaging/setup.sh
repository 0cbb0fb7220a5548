#!/usr/bin/env bash
# Installs dvcapp into .venv/, and the system libraries that it needs. Quick when all is there.
# It takes the options of install.py, such as --dev. PYTHON names the interpreter to use.
set -euo pipefail
cd "$(dirname "$0")/.."

dev=
[[ " $* " != *" --dev "* ]] || dev=--dev
python=${PYTHON:-python3}

# Each shared library that Qt or the sound needs, with its Debian package.
libraries=(
  libEGL.so.1:libegl1 libGL.so.1:libgl1 libglib-2.0.so.0:libglib2.0-0 libdbus-1.so.3:libdbus-1-3
  libfontconfig.so.1:libfontconfig1 libX11-xcb.so.1:libx11-xcb1
  libxkbcommon-x11.so.0:libxkbcommon-x11-0 libxcb-cursor.so.0:libxcb-cursor0
  libxcb-icccm.so.4:libxcb-icccm4 libxcb-image.so.0:libxcb-image0
  libxcb-keysyms.so.1:libxcb-keysyms1 libxcb-randr.so.0:libxcb-randr0
  libxcb-render-util.so.0:libxcb-render-util0 libxcb-render.so.0:libxcb-render0
  libxcb-shape.so.0:libxcb-shape0 libxcb-shm.so.0:libxcb-shm0 libxcb-sync.so.1:libxcb-sync1
  libxcb-util.so.1:libxcb-util1 libxcb-xfixes.so.0:libxcb-xfixes0 libxcb-xkb.so.1:libxcb-xkb1
  libportaudio.so.2:libportaudio2
)

missing_packages() {
  local known entry
  known=$(PATH=$PATH:/sbin:/usr/sbin ldconfig -p 2>/dev/null || true)
  for entry in "${libraries[@]}"; do
    [[ $known == *"${entry%:*} "* ]] || echo "${entry#*:}"
  done
  [[ -n $(find /usr/share/fonts -name '*.[ot]tf' -print -quit 2>/dev/null) ]] || echo fonts-dejavu-core
  command -v java >/dev/null || echo default-jre-headless
  "$python" -c 'import ensurepip' 2>/dev/null || echo python3-venv
  [[ $dev != --dev ]] || command -v ffmpeg >/dev/null || echo ffmpeg # makes the test videos
  [[ $dev != --dev ]] || command -v espeak-ng >/dev/null || echo espeak-ng # and speaks in them
  [[ $dev != --dev ]] || PATH=$PATH:/sbin:/usr/sbin command -v ip >/dev/null || echo iproute2 # isolates Ray
}

install_system_packages() {
  local missing as_root=(env DEBIAN_FRONTEND=noninteractive)
  read -ra missing <<<"$(missing_packages | tr '\n' ' ')"
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "Install your system's equivalents of these Debian packages: ${missing[*]}" >&2
    return 0
  fi
  ((EUID == 0)) || as_root=(sudo -n "${as_root[@]}")
  if "${as_root[@]}" true 2>/dev/null; then
    echo "Installing system packages: ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq >&2 || true
    "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2 && return 0
  fi
  echo "Some system packages are missing, so the window or its sound may not work. Run:" >&2
  echo "  sudo sh -c 'apt-get update && apt-get install -y ${missing[*]}'" >&2
}

if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
  echo "dvcapp needs Python 3.11 or newer. Install it, or name it in PYTHON." >&2
  exit 1
fi
[[ $(uname) != Linux ]] || install_system_packages
exec "$python" packaging/install.py "$@"
