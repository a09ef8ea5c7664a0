#!/bin/sh
# The first process of the guest that runs the static file, and then locks its kernel down.
# shellcheck source=tests/vm/init/common.sh
. /init/common.sh

start deadlock deadlock-static
record profile profile --format json --duration 4s --pid $!

mount -t securityfs securityfs /sys/kernel/security
echo confidentiality >/sys/kernel/security/lockdown
record doctor doctor
record daemon daemon --pid $!
