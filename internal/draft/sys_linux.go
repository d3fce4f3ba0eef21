package draft

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// openUnnamed creates a file that vanishes unless linkUnnamed names it. Not every file system can.
func openUnnamed(dir int, mode uint32) (int, error) {
	if err := unix.Access("/proc/self/fd", unix.F_OK); err != nil {
		return -1, err
	}
	return open(dir, ".", unix.O_WRONLY|unix.O_TMPFILE, mode)
}

func linkUnnamed(file, dir int, name string) error {
	return unix.Linkat(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(file), dir, name, unix.AT_SYMLINK_FOLLOW)
}

func renameNew(dir int, from, to string) error {
	return unix.Renameat2(dir, from, dir, to, unix.RENAME_NOREPLACE)
}
