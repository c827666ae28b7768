#!/busybox sh
# shellcheck shell=dash
# The first process of the guest that scripts/arm64-guest boots.
set -e
/busybox mkdir -p /applets /etc /proc /sys /run /tmp /usr /var/tmp
/busybox --install -s /applets
export PATH=/applets
chmod 755 /
chmod 1777 /tmp /var/tmp
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
for module in /modules/*; do insmod "$module"; done

share() {
  mkdir -p "$2"
  mount -t 9p -o "trans=virtio,msize=262144$3" "$1" "$2"
}
share exchange /run
share usr /usr ,ro,cache=loose
share checkout "$(cat /run/checkout)" ,ro,cache=loose
ln -s usr/bin usr/lib usr/sbin /
mkdir /dev/pts /dev/shm /dev/mqueue
mount -t devpts devpts /dev/pts
mount -t tmpfs tmpfs /dev/shm
mount -t mqueue mqueue /dev/mqueue
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/nonexistent:/bin/false >/etc/passwd
printf '%s\n' root:x:0: nogroup:x:65534: >/etc/group

ip link set lo up
if [ -e /sys/class/net/eth0 ]; then
  ip address add 10.0.2.15/24 dev eth0
  ip link set eth0 up
fi

status=0
PATH=/usr/bin:/usr/sbin:/applets HOME=/root LANG=C.UTF-8 MVEE_TEST_GUEST=1 \
  setsid /usr/bin/bash /run/job </dev/null >>/run/output 2>&1 || status=$?
echo "$status" >/run/status
poweroff -f
