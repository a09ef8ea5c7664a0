"""Starts PostgreSQL and MariaDB on loopback, each with a password."""
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from deployment import free_port
from harness import TIMEOUT, WORKLOADS, output_of, run, wait_until

BANK = WORKLOADS / "bank"
# The folder of a PostgreSQL from conda-forge.
OTHER_POSTGRES = os.environ.get("WAITWHO_POSTGRES")


class Database:
    def __init__(self, lab):
        self.lab = lab
        # pytest's folders are closed to nobody.
        self.folder = Path(lab.enter_context(tempfile.TemporaryDirectory()))
        self.folder.chmod(0o755)
        self.port, self.password = free_port(), secrets.token_hex()
        self.log = lab.temporary_file()

    def serve(self, command, ready, stop, env=None):
        process = self.lab.spawn(command, env=env, stdout=self.log, stderr=subprocess.STDOUT)
        # SIGKILL would leave shared memory behind.
        self.lab.callback(process.wait, TIMEOUT)
        self.lab.callback(process.send_signal, stop)
        self.pid = process.pid

        def is_ready():
            logged = os.pread(self.log.fileno(), 1 << 20, 0).decode()
            assert process.poll() is None, logged
            return ready in logged

        wait_until(is_ready, "the database to start")

    def urls(self, name):
        """Creates a database, and returns the environment that leads Rails and JDBC to it."""
        self.query(f"create database {name}")
        self.query((BANK / "schema.sql").read_text(), name)
        place = f"127.0.0.1:{self.port}/{name}"
        return {"DATABASE_URL": f"{self.adapter}://nobody:{self.password}@{place}?pool=16",
                "JDBC_URL": f"jdbc:{self.driver}://{place}?user=nobody&password={self.password}"}


class Postgres(Database):
    adapter = driver = "postgresql"

    def __init__(self, lab, *options):
        super().__init__(lab)
        self.env = {"PGHOST": "127.0.0.1", "PGPORT": str(self.port), "PGUSER": "nobody",
                    "PGDATABASE": "postgres", "PGPASSWORD": self.password}
        (self.folder / "files").mkdir()
        self.serve([BANK / "postgres.sh", self.folder / "files", *options],
                   "ready to accept connections", signal.SIGQUIT,
                   {**self.env, **self.other_binaries()})

    def other_binaries(self):
        """The checkout may be closed to nobody too."""
        if not OTHER_POSTGRES:
            return {}
        point = self.folder / "conda"
        point.mkdir()
        output_of(run(["mount", "--bind", "-o", "ro", OTHER_POSTGRES, point]))
        self.lab.callback(run, ["umount", "--lazy", point])
        return {"POSTGRES_BIN": str(point / "bin")}

    def query(self, text, name="postgres"):
        return output_of(run(["psql", "-XAtc", text, name], env=self.env)).split()

    def session(self, *statements):
        """A psql that runs them, and stays. Returns its pid and its backend's."""
        client = self.lab.spawn(["psql", "-XAtq"], env=self.env, stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        client.stdin.write("".join(
            f"{text};\n" for text in ["select pg_backend_pid()", *statements]).encode())
        backend = int(client.stdout.readline())
        last = statements[-1].replace("'", "''")
        wait_until(lambda: self.query(
            f"select 1 from pg_stat_activity where pid = {backend} and query = '{last};' "
            "and wait_event is not null"), "the session to wait")
        return client.pid, backend

    def blockers(self):
        """Maps each blocked backend to those that PostgreSQL says are in its way."""
        pairs = [map(int, row.split("|")) for row in self.query(
            "select pid, unnest(pg_blocking_pids(pid)) from pg_stat_activity")]
        blockers = {}
        for waiter, blocker in pairs:
            blockers.setdefault(waiter, set()).add(blocker)
        return blockers

    def idle_transaction(self, name):
        """The backend's pid and the client's port."""
        [row] = self.query("select pid, client_port from pg_stat_activity where state = 'idle in "
                           f"transaction' and datname = '{name}' and backend_xid is not null")
        return dict(zip(["backend_pid", "local_port"], map(int, row.split("|"))))


class MariaDB(Database):
    adapter, driver = "mysql2", "mariadb"

    def __init__(self, lab):
        super().__init__(lab)
        setup = self.folder / "setup.sql"
        setup.write_text(f"grant all on *.* to nobody@'%' identified by '{self.password}';\n")
        shutil.chown(self.folder, "nobody")
        self.folder.chmod(0o700)
        options = ["--no-defaults", "--user=nobody", f"--datadir={self.folder}/data",
                   "--innodb-log-file-size=8M"]
        output_of(run(["mariadb-install-db", *options, "--skip-test-db"]))
        self.serve(["/usr/sbin/mariadbd", *options, f"--socket={self.folder}/socket",
                    "--bind-address=127.0.0.1", f"--port={self.port}", "--skip-name-resolve",
                    f"--init-file={setup}"], "ready for connections", signal.SIGKILL)

    def query(self, text, name="mysql"):
        return output_of(run(["mariadb", "--no-defaults", f"--socket={self.folder}/socket",
                              "--batch", "--skip-column-names", "--execute", text, name])).split()

    def idle_transaction(self, name):
        [host] = self.query("select host from information_schema.innodb_trx join "
                            "information_schema.processlist on id = trx_mysql_thread_id "
                            f"where db = '{name}' and command = 'Sleep' and trx_rows_modified")
        return {"local_port": int(host.split(":")[1])}
