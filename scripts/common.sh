# shellcheck shell=bash
# Set-up shared by the scripts. Its chatter goes to stderr, and it leaves stdin unread.

root=$(dirname "$(dirname "$(realpath "${BASH_SOURCE[0]}")")")
build=$root/build

say() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
}

# Prints the packages for the given purposes that are not installed.
missing_packages() {
  local purpose packages package installed
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' 2>/dev/null | grep '^installed ')
  while read -r purpose packages; do
    [[ " $* " == *" $purpose "* ]] || continue
    for package in $packages; do
      [[ $installed$'\n' == *" $package"$'\n'* ]] || echo "$package"
    done
  done <"$root/scripts/packages.txt" | sort -u
}

install_packages() {
  local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
  mapfile -t missing < <(missing_packages "$@" || true)
  ((${#missing[@]})) || return 0

  if ! command -v apt-get >/dev/null; then
    # Without dpkg there is no telling what is there, so the build is given its chance.
    [[ -e $build/build.ninja ]] || say "this needs the equivalents of Debian's: ${missing[*]}"
    return 0
  fi
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  say "installing ${missing[*]}"
  if ! { "${apt[@]}" update && "${apt[@]}" install -y --no-install-recommends "${missing[@]}"; } \
    </dev/null >&2; then
    say "packages are missing; as root, run: apt-get install ${missing[*]}"
    return 1
  fi
}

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
