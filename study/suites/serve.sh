#!/bin/bash
# Usage: serve.sh PACKAGES SERVER PORT [mvee and its options...]
# Becomes a server of the test suite, with a page of 4 KiB to serve.
set -eu
here=$(dirname "$(realpath "$0")")
start=$here/start.sh
[[ -e $start ]] || start=$here/../../tests/servers/start.sh

# The server may drop root.
umask 022
mkdir www
printf '%4096s' END >www/page
exec "$start" "$@"
