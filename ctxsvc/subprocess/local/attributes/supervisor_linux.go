package attributes

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Listener receives the calls that a filter has stopped. Once it is closed they fail.
type Listener struct{ fd int }

// Close closes the listener.
func (l *Listener) Close() error { return unix.Close(l.fd) }

// notification is struct seccomp_notif.
type notification struct {
	id        uint64
	thread, _ uint32
	number, _ uint32
	_         uint64
	args      [6]uint64
}

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32 // negated
	_     uint32
}

func (l *Listener) control(request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(l.fd), request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}

// Supervise makes the changes to files whose canonical paths are allowed, and refuses
// the others, until the last filtered process has gone. It acts with the rights of
// its thread, and changes them, so it needs one of its own.
func (l *Listener) Supervise(allowed func(path string) bool) {
	// Since Linux 6.6 this wakes the two sides on one core, which is much faster.
	_ = unix.IoctlSetInt(l.fd, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	known := calls()
	for {
		ready := []unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		var stopped notification
		if l.control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&stopped)) != nil {
			continue // the caller was interrupted
		}
		reply := response{id: stopped.id}
		if err := l.serve(&stopped, known[stopped.number], allowed); err != nil {
			errno, _ := errors.AsType[unix.Errno](err)
			reply.errno = -int32(cmp.Or(errno, unix.EACCES))
		}
		_ = l.control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)) // fails only if the caller has gone
	}
}

func (l *Listener) serve(stopped *notification, made call, allowed func(path string) bool) (err error) {
	from := new(caller)
	defer from.close()
	if from.proc, err = from.open(unix.AT_FDCWD, "/proc/"+strconv.Itoa(int(stopped.thread)), unix.O_PATH, 0); err != nil {
		return err
	}
	// While the call still waits, its thread's number has not passed to another.
	if err := l.control(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&stopped.id)); err != nil {
		return err
	}
	named, args, err := from.name(made, stopped.args[:])
	if err != nil {
		return err
	}
	apply, err := made.decode(from, args)
	if err != nil {
		return err
	}
	return from.withItsRights(func() error {
		file, err := from.resolve(named)
		if err != nil {
			return err
		}
		path, err := locate(from, file)
		switch {
		case err != nil:
		case path == "" || allowed(path) && allowed(strings.TrimSuffix(path, unlinked)):
			return apply(ownLink(file))
		case path == os.DevNull && stopped.number == unix.SYS_UTIMENSAT: // scripts touch it in the place of a log
			return nil
		}
		return unix.EACCES
	})
}

// unlinked follows the path of an open file that has lost that name, though perhaps not all.
const unlinked = " (deleted)"

// locate returns the canonical path of an open file, or "" if it has none.
func locate(from *caller, file int) (string, error) {
	path, err := os.Readlink(ownLink(file))
	opened, unknown := describe(file)
	if err = errors.Join(err, unknown); err != nil {
		return "", err
	}
	kind := opened.Mode & unix.S_IFMT
	if opened.Nlink == 0 && strings.HasSuffix(path, unlinked) || !filepath.IsAbs(path) && (kind == unix.S_IFIFO || kind == unix.S_IFSOCK) {
		return "", nil
	}
	// A file on a mount of the caller's own making can show any path. So the path must lead
	// to the file here too, or, as that may just have been renamed, through its mount.
	for place := path; ; place = filepath.Dir(place) {
		again, _ := from.open(unix.AT_FDCWD, place, unix.O_PATH|unix.O_NOFOLLOW, unix.RESOLVE_NO_SYMLINKS)
		found, err := describe(again)
		sameFile := place == path && found.Ino == opened.Ino && found.Dev_major == opened.Dev_major && found.Dev_minor == opened.Dev_minor
		if err == nil && (sameFile || found.Mnt_id == opened.Mnt_id) {
			return path, nil
		}
		if place == filepath.Dir(place) {
			return "", unix.ESTALE
		}
	}
}

func describe(fd int) (stat unix.Statx_t, err error) {
	err = unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_TYPE|unix.STATX_NLINK|unix.STATX_INO|unix.STATX_MNT_ID, &stat)
	return stat, err
}
