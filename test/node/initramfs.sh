#!/bin/busybox sh
# The guest's first process. It only leads to the disk, since runc cannot pivot out of an initramfs.
set -e
[ $$ = 1 ] || { echo 'This runs only as the first process of the emulated guest.'; exit 1; }
/bin/busybox mount -t proc proc /proc
/bin/busybox grep -qw perennial-test-guest /proc/cmdline
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
depmod
modprobe -a virtio_pci virtio_blk virtio_net overlay bridge veth
until [ -b /dev/vda ]; do sleep 0.1; done
mount -t ext4 /dev/vda /disk
exec switch_root /disk /init
