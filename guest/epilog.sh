#!/bin/sh
# An example of slurm.conf's Epilog: after each job, take a node that has gone bad out of use, and say why.
# Copy it into the image with scloud, and edit the settings and the checks.
#
# It always exits 0. If an Epilog fails, Slurm drains the node itself, and all it says is "Epilog error".
PATH=/usr/local/bin:/usr/bin:/bin # Slurm gives it none

scloud=scloud
scratch=/tmp
least_free_kib=1048576
shared_mount="" # such as /home

# A new instance mends these two, so the node is replaced and comes back by itself.
free_kib=$(df -Pk "$scratch" | awk 'NR == 2 { print $4 }')
if [ "${free_kib:-0}" -lt "$least_free_kib" ]; then
    "$scloud" drain --replace --code ScratchFull "$scratch has ${free_kib:-0} KiB free after job ${SLURM_JOB_ID-}"
elif command -v nvidia-smi >/dev/null && ! said=$(timeout 20 nvidia-smi -L 2>&1); then
    "$scloud" drain --replace --code GpuLost -- "${said:-nvidia-smi does not answer}"
# This one needs a person, so the node stays drained until "scontrol update nodename=NODE state=resume".
elif [ -n "$shared_mount" ] && ! timeout 10 mountpoint -q "$shared_mount"; then
    "$scloud" drain --code MountLost "$shared_mount is not mounted"
fi
exit 0
