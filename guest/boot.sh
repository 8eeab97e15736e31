#!/bin/sh
# An example of a pool's user_data. Copy it, and edit the settings and prepare_node.
#
# It starts slurmd last, and only if every step before it worked, so a broken node never takes a job: it fails
# to boot instead, and scloud saves its console, where this script names the step.
set -eu

# Where the munge key is kept, in base64. Empty: the image holds /etc/munge/munge.key.
#   aws:REGION/SECRET    gcp:SECRET    azure:VAULT/SECRET
# Never put the key itself here: every user of a node can read its user data.
munge_secret=""

# Whatever jobs need. It runs at every boot, and the first command that fails ends the boot.
prepare_node() {
    # mountpoint -q /home || mount -t nfs files.example.org:/home /home
    :
}

# cloud-init runs user data only at the first boot, but a stopped instance may be started again.
run_at_every_boot() {
    copy=/var/lib/cloud/scripts/per-boot/scloud-boot
    cmp -s "$0" "$copy" || install -D -m 700 "$0" "$copy"
}

read_node_name() {
    # shellcheck source=/dev/null
    . /etc/scloud/node.env
    : "${SCLOUD_NODE:?}" "${SCLOUD_CONTROLLER:?}"
}

print_munge_secret() {
    place=${munge_secret#*:}
    case $munge_secret in
    aws:*)
        aws secretsmanager get-secret-value --region "${place%%/*}" --secret-id "${place#*/}" \
            --query SecretString --output text
        ;;
    gcp:*) gcloud secrets versions access latest --secret "$place" ;;
    azure:*)
        az login --identity --allow-no-subscriptions --output none &&
            az keyvault secret show --vault-name "${place%%/*}" --name "${place#*/}" \
                --query value --output tsv
        ;;
    *)
        echo "munge_secret must start with aws:, gcp: or azure:" >&2
        return 1
        ;;
    esac
}

start_munge() {
    key=/etc/munge/munge.key
    if [ -n "$munge_secret" ]; then
        encoded=$(print_munge_secret)
        (umask 077 && printf %s "$encoded" | base64 -d >"$key.new")
        test -s "$key.new"
        chown munge: "$key.new"
        mv "$key.new" "$key"
    fi
    test -s "$key"
    systemctl restart munge
}

start_spot_watcher() {
    if watcher=$(command -v scloud-spot-watch); then
        systemctl is-active --quiet scloud-spot-watch || systemd-run --unit scloud-spot-watch "$watcher"
    fi
}

# The settings go under /run, so that after a reboot nothing but this script starts this slurmd.
# With -b, Slurm counts the node as booted now, and so after it asked for it.
start_slurmd() {
    slurmd=$(command -v slurmd)
    mkdir -p /run/systemd/system/slurmd.service.d
    cat >/run/systemd/system/slurmd.service.d/scloud.conf <<END
[Unit]
ConditionPathExists=
[Service]
Type=simple
EnvironmentFile=/etc/scloud/node.env
ExecStart=
ExecStart=$slurmd -D -b -N \${SCLOUD_NODE} --conf-server \${SCLOUD_CONTROLLER}
END
    systemctl daemon-reload
    systemctl restart slurmd
}

trap 'echo "scloud-boot: $step failed, so slurmd is not running" >&2' EXIT
for step in run_at_every_boot read_node_name start_munge prepare_node start_spot_watcher start_slurmd; do
    "$step"
done
trap - EXIT
echo "scloud-boot: slurmd started as $SCLOUD_NODE"
