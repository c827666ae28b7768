#!/bin/bash
# Usage: staged.sh BUILD PREFIX
# Installs that build into a folder of its own, and runs use.sh there as an ordinary user.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
chmod 755 "$stage"

meson install --quiet --no-rebuild -C "$1" --destdir "$stage"
[[ -z ${MVEE_TEST_FULL:-} ]] || "$here/../../scripts/runtime" --install "$stage$2/lib/mvee/runtime"
grep -qF "mvee ($("$stage$2/bin/mvee" --version | cut -d ' ' -f 2))" "$here/../../debian/changelog" ||
  { echo "debian/changelog has no entry for this version" >&2 && exit 1; }

install -m 644 "$here/use.sh" "$stage"
user=()
((EUID != 0)) || user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
cd /
"${user[@]}" env -u TMPDIR bash "$stage/use.sh" "$stage$2"
