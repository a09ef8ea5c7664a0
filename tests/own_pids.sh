#!/bin/sh
# Runs a command in a pid namespace of its own. waitwho follows a wait into any process that it can
# see, and tests must lead it to none but theirs.
[ "$(id -u)" = 0 ] || exec "$@"
# The shell stays, to reap orphans.
exec unshare --pid --fork --mount-proc --kill-child /bin/bash -c '"$@"; exit' bash "$@"
