# Shared by the shell scripts, which source it. Leaves the caller's working folder alone.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$root/.deps/venv

# Installs those of the named Debian packages that are missing. Elsewhere the user provides them.
need_packages() {
  command -v apt-get >/dev/null || return 0
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "installing ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq >&2 || true  # one dead source need not matter
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}" >&2
}

# Installs a requirements file into the project's own Python environment, unless it is there already.
need_python() {
  local stamp
  stamp=$venv/$(basename "$1")
  cmp -s "$1" "$stamp" && "$venv/bin/python" -c '' && return 0
  python3 -c 'import ensurepip' 2>/dev/null || need_packages python3 python3-venv ca-certificates
  python3 -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "$1" >&2
  cp "$1" "$stamp"
}
