#!/bin/bash
# postgres.sh FOLDER [OPTION...]
# Becomes a PostgreSQL on loopback and PGPORT, with its files in FOLDER, which must be empty. Its
# one user is nobody, with PGPASSWORD. POSTGRES_BIN may name the folder of another than Debian's.
set -euo pipefail

bin=${POSTGRES_BIN:-$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1)}
as_nobody=(setpriv --reuid nobody --regid nogroup --clear-groups)
export LC_ALL=C

cd "$1"
(umask 077 && echo "$PGPASSWORD" >password)
chown nobody . password
"${as_nobody[@]}" "$bin/initdb" --no-sync --auth scram-sha-256 --pwfile password data
exec "${as_nobody[@]}" "$bin/postgres" -D data -h 127.0.0.1 -k "" "${@:2}"
