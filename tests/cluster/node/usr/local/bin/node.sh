#!/bin/sh
# Makes the guest a node. /cluster has what the host made for this run.
set -eu

modprobe -a virtio_net overlay bridge veth br_netfilter nf_conntrack
echo 1 >/proc/sys/net/ipv4/ip_forward
echo node-1 >/proc/sys/kernel/hostname
# containerd's port-forward looks the name up.
echo '127.0.0.1 localhost' >/etc/hosts
ip link set lo up
ip address add 10.77.0.2/24 dev eth0
ip link set eth0 up
containerd --log-level warn &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.3; done
for image in /cluster/images/*.tar; do
	ctr --namespace k8s.io images import "$image"
done
kube-proxy --kubeconfig /cluster/proxy.conf --conntrack-max-per-core 0 &
exec kubelet --config /etc/kubelet.yaml --kubeconfig /cluster/node.conf --node-ip 10.77.0.2
