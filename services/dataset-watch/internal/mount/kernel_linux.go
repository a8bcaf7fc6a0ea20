package mount

import "golang.org/x/sys/unix"

func unmountLazily(path string) error {
	return unix.Unmount(path, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
}

// forbidLinks affects this mount namespace only. Links can still be read.
func forbidLinks(mountPoint string) error {
	return unix.MountSetattr(unix.AT_FDCWD, mountPoint, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSYMFOLLOW})
}
