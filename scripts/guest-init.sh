#!/bin/bash
# The first process of the guest that scripts/guest boots. When it ends, the kernel resets.
set -e
export PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin LANG=C.UTF-8 MVEE_TEST_GUEST=1
root=$(dirname "$(dirname "$0")")
cd "$root"

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t 9p -o trans=virtio exchange /run
mount --mkdir -t devpts devpts /dev/pts
mount --mkdir -t mqueue mqueue /dev/mqueue
for folder in /dev/shm /tmp /var/tmp; do mount --mkdir -t tmpfs tmpfs "$folder"; done
# The checkout may have been in one of those.
[[ -e $root ]] || mount --mkdir --no-canonicalize --bind . "$root"
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
busybox ip link set lo up

status=0
setsid --wait bash /run/job </dev/null >>/run/output 2>&1 || status=$?
echo "$status" >/run/status
