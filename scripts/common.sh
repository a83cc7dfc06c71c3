# Shared by the shell scripts, which source it. Leaves the caller's working folder alone.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
venv=$root/.deps/venv
# shellcheck disable=SC2034
library_packages=(libcli11-dev nlohmann-json3-dev libspdlog-dev libfmt-dev rapidjson-dev libutfcpp-dev libxxhash-dev
  libfast-float-dev libminizip-dev libjpeg-dev libpng-dev libwebp-dev libtiff-dev libgif-dev libheif-dev libexif-dev
  liblcms2-dev libvulkan1 mesa-vulkan-drivers)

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

# unpack_packages FOLDER ARCHITECTURE "SUITE..." PACKAGE... unpacks Debian's packages, with all that they need, from
# the mirror that apt uses. It installs nothing, and prefers the last suite.
unpack_packages() {
  local folder=$1 architecture=$2 suites=$3 mirror state suite archive
  shift 3
  # shellcheck disable=SC2016  # the variable is apt's
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sort -u | sed -n 1p)
  [[ -n $mirror ]] || { echo "apt knows no Debian mirror; run apt-get update" >&2 && return 1; }
  state=$folder.partial
  rm -rf "$state"
  mkdir -p "$state"/{lists,archives}/partial "$state/tree"
  for suite in $suites; do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
  done >"$state/sources.list"
  : >"$state/status"
  cat >"$state/apt.conf" <<END
#clear APT::Update;
#clear APT::Architectures;
APT { Architecture "$architecture"; Architectures { "$architecture"; }; Install-Recommends false; };
APT::Sandbox::User "$(id -un)";
Dir { State "$state"; State::status "$state/status"; Cache "$state"; };
Dir::Etc { SourceList "$state/sources.list"; SourceParts "-"; };
END
  apt-get -qq -c "$state/apt.conf" update --error-on=any
  apt-get -qq -c "$state/apt.conf" install --download-only --target-release "$suite" "$@"
  for archive in "$state"/archives/*.deb; do dpkg-deb --extract "$archive" "$state/tree"; done
  mv "$state/tree" "$folder"
  rm -rf "$state"
}
