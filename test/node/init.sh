#!/bin/busybox sh
# Makes the guest a node. The kubelet would take over the cgroups of any machine that this ran on, hence the two checks.
set -e
[ $$ = 1 ] || { echo 'This runs only as the first process of the emulated guest.'; exit 1; }
/bin/busybox mount -t proc proc /proc
/bin/busybox grep -qw perennial-test-guest /proc/cmdline
/bin/busybox --install -s /bin
export PATH=/bin LD_LIBRARY_PATH=/usr/lib
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir /dev/pts
mount -t devpts pts /dev/pts
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tmpfs run /run
mount --make-rshared /
chmod 1777 /shared /tmp

hostname guest
ip link set lo up
ip address add 10.0.0.2/24 dev eth0
ip link set eth0 up
ip route add 10.96.0.1 via 10.0.0.1
echo 1 >/proc/sys/net/ipv4/ip_forward
# The test's way in. Nothing outside its network namespace can reach this.
nc -ll -p 2323 -e sh &

# As under systemd, the daemons and all that they start share one cgroup. In the root, each thread would weigh more than all Pods.
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/system
echo $$ >/sys/fs/cgroup/system/cgroup.procs
# Go's idle threads spin, which emulation makes dear.
export GOMAXPROCS=1
containerd --log-level warn >/var/log/containerd 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.2; done
for image in /images/*.tar; do ctr -n k8s.io images import "$image"; done
kubelet --config /etc/kubelet.json --kubeconfig /etc/kubeconfig --node-ip 10.0.0.2 --housekeeping-interval 10m \
  >/var/log/kubelet 2>&1 &
echo 'The kubelet has started.'
wait
