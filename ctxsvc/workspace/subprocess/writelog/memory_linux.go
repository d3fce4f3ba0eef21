package writelog

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// New returns an empty log.
func New() (*Log, error) {
	fd, err := unix.MemfdCreate("writes", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETFL, unix.O_APPEND); err != nil {
		return nil, errors.Join(os.NewSyscallError("fcntl", err), unix.Close(fd))
	}
	return &Log{File: os.NewFile(uintptr(fd), "writes")}, nil
}

// release frees what has been taken. Truncating the file would lose what is being appended.
func (l *Log) release() {
	const mode = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE
	_ = unix.Fallocate(int(l.Fd()), mode, 0, l.taken) // Otherwise it is freed with the file.
}
