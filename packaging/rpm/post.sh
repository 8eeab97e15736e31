# shellcheck shell=sh
# $1 is 1 on a first install. An upgrade restarts nothing: a running worker hands over by itself.
/usr/libexec/scloud/scloud-make-dirs --if-missing || true
if [ "$1" = 1 ]; then
    systemctl --quiet enable scloud-reconcile.timer || true
fi
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload || true
    [ "$1" != 1 ] || systemctl start scloud-reconcile.timer || true
fi
