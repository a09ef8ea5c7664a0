"""Rails and Tomcat, each in a pod, share one row of a PostgreSQL behind a Service.

The pods take their programs from the node's disk, since an emulated node imports images slowly.
"""
import socket

from cluster import call
from harness import output_of

SERVICE_ADDRESS = "10.79.0.54"
PORT = 8080
FROM_NODE = ["/usr", "/bank", "/etc/passwd", "/etc/java-17-openjdk"]
JARS = ["tomcat10-embed-core", "jakarta-annotation-api", "HikariCP", "slf4j-api", "slf4j-nop",
        "postgresql"]
SILENT_GATEWAY = ["/usr/bin/busybox", "nc", "-ll", "-p", "9000", "-e", "/usr/bin/sleep", "3600"]


def pod(name, *commands, **env):
    mounts = [{"name": f"node-{index}", "mountPath": path} for index, path in enumerate(FROM_NODE)]
    volumes = [{"name": mount["name"], "hostPath": {"path": mount["mountPath"]}}
               for mount in mounts]
    return {
        "apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": name, "namespace": "bank", "labels": {"app": name}},
        "spec": {
            "automountServiceAccountToken": False, "terminationGracePeriodSeconds": 1,
            "securityContext": {"runAsUser": 65534},
            "volumes": [*volumes, {"name": "tmp", "emptyDir": {}}],
            "containers": [
                {"name": f"part-{index}", "image": "localhost/shop:test", "command": command,
                 "imagePullPolicy": "Never", "workingDir": "/tmp",
                 "env": [{"name": key, "value": value} for key, value in env.items()],
                 "volumeMounts": [*mounts, {"name": "tmp", "mountPath": "/tmp"}]}
                for index, command in enumerate(commands)]}}


DATABASE = [
    {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "db", "namespace": "bank"},
     "spec": {"clusterIP": SERVICE_ADDRESS, "selector": {"app": "db"},
              "ports": [{"port": 15432, "targetPort": 5432}]}},
    pod("db", ["/usr/lib/postgresql/15/bin/postgres", "-D", "/bank/data", "-h", "*", "-k", "",
               "-F"])]
APPLICATIONS = [
    pod("rails", ["/usr/bin/ruby", "/usr/bin/puma", "--port", str(PORT), "--threads", "8:8",
                  "/bank/rails/config.ru"], SILENT_GATEWAY, UPSTREAM_PORT="9000",
        RAILS_ENV="production",
        DATABASE_URL=f"postgresql://nobody@{SERVICE_ADDRESS}:15432/postgres?pool=8"),
    pod("tomcat", ["/usr/lib/jvm/java-17-openjdk-amd64/bin/java", "-Xmx64m", "-Xint",
                   f"-Dport={PORT}", "-Daddress=0.0.0.0", "-cp",
                   ":".join(["/bank/gateway", *(f"/usr/share/java/{jar}.jar" for jar in JARS)]),
                   "TomcatBank"], SILENT_GATEWAY, UPSTREAM_PORT="9000", LOCK_TIMEOUT="5",
        JDBC_URL=f"jdbc:postgresql://{SERVICE_ADDRESS}:15432/postgres?user=nobody")]


class Bank:
    def __init__(self, cluster):
        self.cluster = cluster
        cluster.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {
            "name": "bank", "labels": {"pod-security.kubernetes.io/enforce": "privileged"}}})
        cluster.wait_until(lambda: cluster.answers("get", "serviceaccount/default", "-n", "bank"),
                           "the namespace")
        cluster.apply(*DATABASE, *APPLICATIONS)
        self.addresses = {name: cluster.wait_until(
            lambda: cluster.get(f"pod/{name}", "-n", "bank")["status"].get("podIP"), name)
            for name in ("db", "rails", "tomcat")}
        for name in ("rails", "tomcat"):
            cluster.wait_until(lambda: call("curl", "--noproxy", "*", "--fail",
                                            self.url(name)).returncode == 0, f"{name} to answer")

    def url(self, name):
        return f"http://{self.addresses[name]}:{PORT}/deposit"

    def query(self, text):
        return output_of(call("psql", "-h", self.addresses["db"], "-U", "nobody", "postgres",
                              "-XAtc", text)).split()

    def keep_row(self, lab, name):
        """Returns the backend's pid, in its container."""
        client = lab.enter_context(socket.create_connection((self.addresses[name], PORT)))
        client.sendall(b"GET /withdraw HTTP/1.1\r\nHost: localhost\r\n\r\n")
        backend, = self.cluster.wait_until(lambda: self.query(
            "select pid from pg_stat_activity where state = 'idle in transaction' and backend_xid "
            "is not null and now() - state_change > '2 s'"), "the row to be kept")
        lab.callback(self.query, f"select pg_terminate_backend({backend})")
        return int(backend)
