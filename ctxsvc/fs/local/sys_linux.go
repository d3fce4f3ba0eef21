package local

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// traverse opens a directory only to reach its entries.
const traverse = unix.O_PATH

// openUnnamed creates a file that vanishes unless linkUnnamed names it. Not every file system can.
func openUnnamed(dir handle, mode uint32) (handle, error) {
	if err := unix.Access("/proc/self/fd", unix.F_OK); err != nil {
		return -1, err
	}
	return dir.open(".", unix.O_WRONLY|unix.O_TMPFILE, mode)
}

func linkUnnamed(file, dir handle, name string) error {
	return unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(int(file)), int(dir), name, unix.AT_SYMLINK_FOLLOW)
}

func renameNew(dir int, from, to string) error {
	return unix.Renameat2(dir, from, dir, to, unix.RENAME_NOREPLACE)
}
