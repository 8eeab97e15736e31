# shellcheck shell=sh
# $1 is 0 on a removal, and 1 on an upgrade.
if [ "$1" = 0 ]; then
    systemctl --quiet disable scloud-reconcile.timer scloud.service || true
    [ ! -d /run/systemd/system ] || systemctl stop scloud-reconcile.timer scloud.service || true
fi
