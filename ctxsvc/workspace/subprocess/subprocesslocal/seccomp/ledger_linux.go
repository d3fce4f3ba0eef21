package seccomp

import (
	"os"

	"golang.org/x/sys/unix"
)

// Ledger records the sockets that confined programs made. It is the descriptor of a
// sparse file, with a byte for each inode number, so that the supervisors of all
// sandboxes can share it without a lock.
type Ledger int

// NewLedger returns the file of an empty ledger.
func NewLedger() (*os.File, error) {
	fd, err := unix.MemfdCreate("sockets", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	return os.NewFile(uintptr(fd), "sockets"), nil
}

// add records what a descriptor refers to, if that is a socket.
func (l Ledger) add(socket int) error {
	var system unix.Statfs_t
	if err := unix.Fstatfs(socket, &system); err != nil {
		return err
	}
	if system.Type != unix.SOCKFS_MAGIC {
		return unix.ENOTSOCK
	}
	stat, err := describe(socket)
	if err != nil {
		return err
	}
	_, err = unix.Pwrite(int(l), []byte{1}, int64(uint32(stat.Ino)))
	return err
}

func (l Ledger) holdsAll(inodes []uint32) bool {
	for _, inode := range inodes {
		var mark [1]byte
		if _, err := unix.Pread(int(l), mark[:], int64(inode)); err != nil || mark[0] == 0 {
			return false
		}
	}
	return true
}
