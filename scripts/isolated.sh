#!/bin/bash
# Usage: scripts/isolated.sh COMMAND...
# Runs the command in a network namespace that has only loopback, as Firefox must be in tests.
set -eu
user=()
((EUID == 0)) || user=(--map-root-user)
export MVEE_IS_ISOLATED=1
# shellcheck disable=SC2016 # for the inner shell
exec unshare --net "${user[@]}" sh -c 'ip link set lo up && exec "$@"' isolated "$@"
