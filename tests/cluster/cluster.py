"""A cluster of one node. The control plane runs here, and the kubelet in a guest."""
import json
import secrets
import shutil
import subprocess
import time

import pytest

from harness import BUILD, output_of

WORK = BUILD / "cluster"
NODE = "node-1"
HOST_ADDRESS, NODE_ADDRESS, POD_NETWORK = "10.77.0.1", "10.77.0.2", "10.78.0.0/24"
# Generous, since the node is emulated.
TIMEOUT = 420
LOG_LINES = 30

# As on a hardened cluster, so that the chart must bring its namespace's label.
ADMISSION = {
    "apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration",
    "plugins": [{"name": "PodSecurity", "configuration": {
        "apiVersion": "pod-security.admission.config.k8s.io/v1",
        "kind": "PodSecurityConfiguration", "defaults": {"enforce": "baseline"}}}]}


def call(*command, **options):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          timeout=TIMEOUT, **options)


class Cluster:
    def __init__(self, lab, directory):
        self.lab = lab
        self.directory = directory
        self.services = {}
        self.certificate, self.key = directory / "tls.crt", directory / "tls.key"
        output_of(call("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2",
                       "-subj", "/CN=test", "-addext", f"subjectAltName=IP:{HOST_ADDRESS}",
                       "-keyout", self.key, "-out", self.certificate))
        self.kubeconfig = self.add_user("admin", "system:masters", self.certificate)
        for words in ("tuntap add tap0 mode tap", f"address add {HOST_ADDRESS}/24 dev tap0",
                      "link set tap0 up", f"route add {POD_NETWORK} via {NODE_ADDRESS}"):
            output_of(call("ip", *words.split()))
        self.start_node()
        self.start_control_plane()

    def add_user(self, name, group, certificate):
        token = secrets.token_hex(16)
        with (self.directory / "tokens.csv").open("a") as tokens:
            print(token, name, name, group, sep=",", file=tokens)
        path = self.directory / f"{name}.conf"
        path.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": name}}],
            "clusters": [{"name": "test", "cluster": {"server": f"https://{HOST_ADDRESS}:6443",
                                                      "certificate-authority": str(certificate)}}],
            "users": [{"name": name, "user": {"token": token}}]}))
        path.chmod(0o600)
        return path

    def start(self, program, *arguments):
        log = self.lab.enter_context((self.directory / f"{program}.log").open("wb"))
        self.services[program] = self.lab.spawn([program, *arguments], stdout=log, stderr=log,
                                                cwd=self.directory)

    def start_node(self):
        files = WORK / "node/cluster"
        shutil.copytree(WORK / "images", files / "images", dirs_exist_ok=True)
        shutil.copy(self.certificate, files)
        shutil.copy(self.add_user(f"system:node:{NODE}", "system:nodes", "/cluster/tls.crt"),
                    files / "node.conf")
        shutil.copy(self.add_user("system:kube-proxy", "system:authenticated", "/cluster/tls.crt"),
                    files / "proxy.conf")
        disk = self.directory / "disk"
        self.lab.callback(disk.unlink, missing_ok=True)
        output_of(call("mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d", WORK / "node",
                       disk, "4G"))
        self.start(
            # With a thread per CPU, the guest hangs when a tracepoint patches the kernel's code.
            "qemu-system-x86_64", "-accel", "tcg,thread=single", "-smp", "2", "-m", "2048",
            "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio",
            "-kernel", WORK / "vmlinuz", "-initrd", WORK / "initramfs",
            "-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests",
            "-drive", f"file={disk},format=raw,if=virtio,cache=unsafe", "-device", "virtio-rng-pci",
            "-netdev", "tap,id=net,ifname=tap0,script=no,downscript=no",
            "-device", "virtio-net-pci,netdev=net,romfile=")

    def start_control_plane(self):
        admission = self.directory / "admission.json"
        admission.write_text(json.dumps(ADMISSION))
        self.start("etcd", "--unsafe-no-fsync")
        self.start(
            "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=.",
            f"--bind-address={HOST_ADDRESS}", f"--advertise-address={HOST_ADDRESS}",
            "--token-auth-file=tokens.csv", "--authorization-mode=Node,RBAC",
            f"--admission-control-config-file={admission}", "--service-account-issuer=test",
            "--service-cluster-ip-range=10.79.0.0/24",
            "--kubelet-preferred-address-types=InternalIP",
            *(f"--{option}={self.certificate}" for option in (
                "tls-cert-file", "service-account-key-file", "kubelet-client-certificate")),
            *(f"--{option}={self.key}" for option in (
                "tls-private-key-file", "service-account-signing-key-file", "kubelet-client-key")))
        self.wait_until(lambda: self.answers("get", "--raw", "/readyz"), "the API server")
        common = [f"--kubeconfig={self.kubeconfig}", "--secure-port=0", "--leader-elect=false"]
        self.start("kube-scheduler", *common)
        self.start("kube-controller-manager", *common, f"--root-ca-file={self.certificate}",
                   "--flex-volume-plugin-dir=flex", "--node-monitor-grace-period=10m")

    def call(self, *command, **options):
        """Runs kubectl or helm, which keep their caches in the cluster's directory."""
        variables = [f"KUBECONFIG={self.kubeconfig}", f"HOME={self.directory}"]
        return call("env", *variables, *command, **options)

    def kubectl(self, *arguments, **options):
        return output_of(self.call("kubectl", *arguments, **options))

    def answers(self, *arguments):
        return self.call("kubectl", *arguments).returncode == 0

    def get(self, *arguments):
        return json.loads(self.kubectl("get", "--output=json", *arguments))

    def apply(self, *objects):
        self.kubectl("apply", "--filename=-",
                     input=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    def wait_until(self, condition, what):
        deadline = time.monotonic() + TIMEOUT
        while not (result := condition()):
            ended = [name for name, process in self.services.items() if process.poll() is not None]
            if ended or time.monotonic() > deadline:
                self.fail(f"gave up waiting for {what}", ended or ["qemu-system-x86_64"])
            time.sleep(2)
        return result

    def fail(self, message, programs):
        parts = [message, self.call("kubectl", "get", "pods,events", "--all-namespaces").stdout]
        for program in programs:
            log = (self.directory / f"{program}.log").read_text(errors="replace")
            parts += [f"{program} ended with:", *log.splitlines()[-LOG_LINES:]]
        pytest.fail("\n".join(parts), pytrace=False)
