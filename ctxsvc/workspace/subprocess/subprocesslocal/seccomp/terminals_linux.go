package seccomp

import (
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// openTerminal opens /dev/pts/N for a program that holds its master. Landlock cannot
// tell such a terminal from the user's own, and so refuses them all.
func (l *Listener) openTerminal(from *caller, args []uint64) error {
	path, _ := from.text(args[1]) // What cannot be read is left to the kernel.
	index, ok := strings.CutPrefix(path, "/dev/pts/")
	if !ok {
		return errProceed
	}
	dir := ownLink(from.proc) + "/fdinfo/"
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, _ := os.ReadFile(dir + entry.Name())
		master, err := strconv.Atoi(entry.Name())
		if err == nil && strings.Contains(string(info), "\ntty-index:\t"+index+"\n") {
			return l.handOverPeer(from, master, args[2])
		}
	}
	return errProceed
}

// openPeer serves TIOCGPTPEER, with which the C library opens the same.
func (l *Listener) openPeer(from *caller, args []uint64) error {
	return l.handOverPeer(from, int(int32(args[0])), args[2])
}

// addition is struct seccomp_notif_addfd.
type addition struct {
	id                             uint64
	flags, source, _, flagsOfAdded uint32
}

func (l *Listener) handOverPeer(from *caller, master int, flags uint64) error {
	borrowed, err := from.borrow(master)
	if err != nil {
		return err
	}
	own := flags&(unix.O_ACCMODE|unix.O_NONBLOCK) | unix.O_NOCTTY | unix.O_CLOEXEC
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(borrowed), unix.TIOCGPTPEER, uintptr(own))
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(peer))
	add := addition{id: from.call, source: uint32(peer), flagsOfAdded: uint32(flags & unix.O_CLOEXEC)}
	from.result, err = l.control(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add))
	return err
}
