#!/usr/bin/env bash
# Puts dvcapp in this user's application menu, and makes it open .dvcproj files.
# Usage: desktop.sh [PROGRAM | --remove]. By default, the dvcapp on the PATH or else in .venv/.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
share=${XDG_DATA_HOME:-$HOME/.local/share}
entry=$share/applications/dvcapp.desktop
type=$share/mime/packages/dvcapp.xml
icon=$share/icons/hicolor/scalable/apps/dvcapp.svg

if [[ ${1:-} == --remove ]]; then
  rm -f "$entry" "$type" "$icon"
else
  program=${1:-$(command -v dvcapp || echo "$here/../../.venv/bin/dvcapp")}
  if [[ ! -f $program || ! -x $program ]]; then
    echo "$program: there is no such program. Install dvcapp first, or give its path." >&2
    exit 1
  fi
  install -Dm644 "$here/dvcapp.xml" "$type"
  install -Dm644 "$here/../../resources/icon.svg" "$icon"
  mkdir -p "${entry%/*}"
  # Exec unescapes twice: as a value, and then as a quoted argument.
  quoted=$(realpath -s "$program" | sed -e 's/["`$\\]/\\&/g' -e 's/\\/\\\\/g' -e 's/%/%%/g')
  { grep -v '^Exec=' "$here/dvcapp.desktop"; printf 'Exec="%s" %%F\n' "$quoted"; } >"$entry"
fi
update-mime-database "$share/mime" 2>/dev/null ||
  echo "The file type was not updated, which takes the package shared-mime-info." >&2
update-desktop-database "$share/applications" 2>/dev/null || true
