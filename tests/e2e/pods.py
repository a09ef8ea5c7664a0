"""A pretend kubelet: real cgroups, pid namespaces and log names, as a runtime has them."""
import secrets
import uuid

import cgroups
from harness import children_of, command_for, wait_until

LAYOUTS = {
    "containerd-cgroupfs": "kubepods/burstable/pod{uid}/{id}",
    "containerd-systemd": "kubepods.slice/kubepods-pod{escaped}.slice/cri-containerd-{id}.scope",
    "crio-systemd": "kubepods.slice/kubepods-pod{escaped}.slice/crio-{id}.scope/container",
    "docker-systemd": "kubepods.slice/kubepods-pod{escaped}.slice/docker-{id}.scope",
}


class Kubelet:
    def __init__(self, lab, logs, version=None):
        self.lab = lab
        self.logs = logs
        self.options = ["--pod-logs", logs, "--node", "node-1"]
        self.cgroup = lab.enter_context(cgroups.temporary(version or max(cgroups.HIERARCHIES)))

    def start(self, workload, path, layout="containerd-cgroupfs", is_named=True):
        """`path` is NAMESPACE/POD/CONTAINER. The result's `name()` makes the link to its log."""
        namespace, pod, container = path.split("/")
        command = command_for(workload) if isinstance(workload, str) else workload
        uid, identity = str(uuid.uuid4()), secrets.token_hex(32)
        cgroup = self.cgroup / LAYOUTS[layout].format(uid=uid, escaped=uid.replace("-", "_"),
                                                      id=identity)
        cgroup.mkdir(parents=True)
        # Only the child joins the cgroup, as only a container's own processes do.
        started = self.lab.launch(["unshare", "--pid", "--fork", "--kill-child", "sh", "-c",
                                   'echo 0 >"$0/cgroup.procs" && exec "$@"', cgroup,
                                   *command]).wait_ready()
        started.shim = started.pid
        started.pid, = wait_until(lambda: children_of(started.shim), "the container")
        link = self.logs / f"{pod}_{namespace}_{container}-{identity}.log"
        started.name = lambda: link.symlink_to(f"../pods/{namespace}_{pod}_{uid}/{container}/0.log")
        if is_named:
            started.name()
        return started
