#!/bin/bash
# apt-install.sh "SERVICE..." PACKAGE... - as root, install packages and start no service.
# The SERVICEs, which the machine did not have before, are also kept from starting at the next boot.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive
readonly POLICY=/usr/sbin/policy-rc.d
services=$1
shift
policy_is_ours=false

finish() {
    if $policy_is_ours; then
        rm -f $POLICY
    fi
    for service in $services; do
        if [[ -d /run/systemd/system ]]; then
            systemctl disable --now "$service" &>/dev/null || true
        elif [[ -e /etc/init.d/$service ]]; then
            update-rc.d "$service" disable &>/dev/null || true
        fi
    done
}
trap finish EXIT

if [[ ! -e $POLICY && ! -L $POLICY ]]; then
    policy_is_ours=true
    printf '#!/bin/sh\nexit 101\n' >$POLICY
    chmod 755 $POLICY
fi
apt=(apt-get -qq -o DPkg::Lock::Timeout=600 -o Dpkg::Use-Pty=0)
"${apt[@]}" update || echo "going on with the package lists as they are" >&2
"${apt[@]}" install --yes --no-install-recommends "$@" >/dev/null
