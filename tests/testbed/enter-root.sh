#!/bin/sh
# As root, run a command with another folder as /.
#
#   enter-root.sh ROOT CHECKOUT COMMAND [ARGUMENT]...
#
# The command starts in /src, which shows CHECKOUT read-only. No mount is seen outside, or outlasts it.
set -eu
PATH=/usr/sbin:/usr/bin:/sbin:/bin

if [ "${1:-}" != --inside ]; then
    [ $# -ge 3 ] || { echo "usage: enter-root.sh ROOT CHECKOUT COMMAND [ARGUMENT]..." >&2; exit 2; }
    exec unshare --mount "$0" --inside "$@"
fi
root=$2 checkout=$3
shift 3

# Not chroot: the tests make namespaces of their own, for which / must be a real mount.
mount -n --bind "$root" "$root"
mkdir -p "$root/src" "$root/mnt"
mount -n --bind -o ro "$checkout" "$root/src"
for folder in /dev /proc /sys; do
    mount -n --rbind $folder "$root$folder"
done
pivot_root "$root" "$root/mnt"
cd /src
umount -n -l /mnt
exec env -i "PATH=$PATH" HOME=/root LC_ALL=C.UTF-8 ${CI:+"CI=$CI"} "$@"
