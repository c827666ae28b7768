# shellcheck shell=bash
# Set-up shared by the scripts. Its chatter goes to stderr, and it leaves stdin unread.

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
build=$root/build

say() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
}

# Prints the packages for the given purposes.
listed_packages() {
  local purpose packages
  while read -r purpose packages; do
    [[ " $* " != *" $purpose "* ]] || tr ' ' '\n' <<<"$packages"
  done <"$root/scripts/packages.txt" | sort -u
}

missing_packages() {
  listed_packages "$@" | grep -vxFf <(
    dpkg-query -W -f '${db:Status-Status} ${Package}\n' 2>/dev/null | sed -n 's/^installed //p'
  )
}

apt_as_root() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" "$@" </dev/null >&2
}

install_packages() {
  local missing
  mapfile -t missing < <(missing_packages "$@" || true)
  ((${#missing[@]})) || return 0

  if ! command -v apt-get >/dev/null; then
    # Without dpkg there is no telling what is there, so the build is given its chance.
    [[ -e $build/build.ninja ]] || say "this needs the equivalents of Debian's: ${missing[*]}"
    return 0
  fi
  say "installing ${missing[*]}"
  if ! { apt_as_root update && apt_as_root install -y --no-install-recommends "${missing[@]}"; }; then
    say "packages are missing; as root, run: apt-get install ${missing[*]}"
    return 1
  fi
}

# Precondition: build/ is configured.
unpack_servers() (
  mapfile -t packages < <(listed_packages unpacked)
  [[ $(cat "$build/servers/packages" 2>/dev/null) != "${packages[*]}" ]] || return 0
  mkdir -p "$build/servers" && cd "$build/servers" || return
  # A machine that needed nothing installed may have no package lists yet.
  apt-cache show "${packages[@]}" &>/dev/null || apt_as_root update
  apt-get -qq -o APT::Sandbox::User="$(id -un)" download "${packages[@]}" >&2 || return
  for package in *.deb; do
    dpkg-deb --extract "$package" . && rm "$package" || return
  done
  echo "${packages[*]}" >packages
)

# Configures build/ so that mvee can be built. The tests need more packages, so they stay off.
configure() {
  [[ -e $build/build.ninja ]] || meson setup -Dtests=false "$build" "$root" </dev/null >&2
}

configure_with_tests() {
  if [[ ! -e $build/build.ninja ]]; then
    meson setup "$build" "$root" </dev/null >&2
  elif [[ ! -d $build/tests ]]; then
    meson setup --reconfigure -Dtests=true "$build" "$root" </dev/null >&2
  fi
}

# Builds the given targets, or all. When they are up to date it is silent and writes nothing.
compile() {
  [[ $(ninja -C "$build" -n "$@" 2>&1 </dev/null) != *'no work to do'* ]] || return 0
  ninja -C "$build" -j "$(nproc)" "$@" </dev/null >&2
}
