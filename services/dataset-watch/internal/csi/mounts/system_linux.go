package mounts

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// Read returns this process's mount table.
func Read() (Table, error) {
	infos, err := mountinfo.GetMounts(nil)
	if err != nil {
		return Table{}, fmt.Errorf("reading the mount table: %w", err)
	}
	all := make([]Mount, len(infos))
	for i, info := range infos {
		all[i] = Mount{
			ID: info.ID, Parent: info.Parent, Device: fmt.Sprintf("%d:%d", info.Major, info.Minor),
			// The kernel marks a bound folder that FUSE has since forgotten.
			Root:  strings.TrimSuffix(info.Root, "//deleted"),
			Point: info.Mountpoint, Type: info.FSType, Options: strings.Split(info.Options, ","),
		}
	}
	return NewTable(all...), nil
}

// Watch calls changed once, and then after changes to the mount table, until ctx ends.
func Watch(ctx context.Context, changed func()) error {
	// Not os.Open: the runtime's own poller would take the events.
	table, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("watching the mount table: %w", err)
	}
	defer unix.Close(table)
	stopped, stop, err := os.Pipe()
	if err != nil {
		return err
	}
	defer stopped.Close()
	context.AfterFunc(ctx, func() { _ = stop.Close() })
	for ctx.Err() == nil {
		changed()
		_, err := unix.Poll([]unix.PollFd{{Fd: int32(table), Events: unix.POLLPRI}, {Fd: int32(stopped.Fd()), Events: unix.POLLIN}}, -1)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return fmt.Errorf("watching the mount table: %w", err)
		}
	}
	return nil
}

// touch asks the file system itself. A plain stat may be answered from the kernel's
// cache, for a while after the FUSE process has died.
func touch(path string) error {
	for {
		err := unix.Statx(unix.AT_FDCWD, path, unix.AT_STATX_FORCE_SYNC, unix.STATX_BASIC_STATS, &unix.Statx_t{})
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// Detach takes the top mount off a point, even if it is dead or has open files.
func Detach(point string) error {
	err := unix.Unmount(point, unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW)
	if err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
		return fmt.Errorf("unmounting %s: %w", point, err)
	}
	return nil
}

// Bind mounts the source, with the mounts under it, on top of whatever is at target.
//
// The bind is prepared in a private place and attached whole, for two reasons. Flags set
// later would not reach the host's copy of it. And it must be the source's slave: as a
// peer, it would pass every mount and unmount on to the source and to other pods' binds.
func (s *Source) Bind(target string, readOnly bool) (err error) {
	bench, err := os.MkdirTemp("", "bind")
	if err != nil {
		return err
	}
	defer os.Remove(bench)
	if err := mount("tmpfs", bench, "tmpfs", 0); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, Detach(bench)) }()
	if err := mount("", bench, "", unix.MS_PRIVATE); err != nil {
		return err
	}
	draft := filepath.Join(bench, "draft")
	if s.IsDir {
		err = os.Mkdir(draft, 0o700)
	} else {
		err = os.WriteFile(draft, nil, 0o600)
	}
	if err != nil {
		return err
	}
	if err := mount(s.handle(), draft, "", unix.MS_BIND|unix.MS_REC); err != nil {
		return err
	}
	if err := mount("", draft, "", unix.MS_SLAVE|unix.MS_REC); err != nil {
		return err
	}
	if readOnly {
		if err := makeReadOnly(draft); err != nil {
			return err
		}
	}
	return mount(draft, target, "", unix.MS_BIND|unix.MS_REC)
}

// keptFlags are those that a remount would clear.
var keptFlags = map[string]uintptr{"nosuid": unix.MS_NOSUID, "nodev": unix.MS_NODEV, "noexec": unix.MS_NOEXEC}

func makeReadOnly(dir string) error {
	dir, err := Canonical(dir)
	if err != nil {
		return err
	}
	table, err := Read()
	if err != nil {
		return err
	}
	tree := table.Under(dir)
	if len(tree) == 0 {
		return fmt.Errorf("the mount table lacks %s", dir)
	}
	for _, m := range tree {
		flags := uintptr(unix.MS_REMOUNT | unix.MS_BIND | unix.MS_RDONLY)
		for _, option := range m.Options {
			flags |= keptFlags[option]
		}
		if err := mount("", m.Point, "", flags); err != nil {
			return err
		}
	}
	return nil
}

func mount(source, target, fsType string, flags uintptr) error {
	if err := unix.Mount(source, target, fsType, flags, ""); err != nil {
		return fmt.Errorf("mounting at %s: %w", target, err)
	}
	return nil
}
