package fslocal

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// traverse opens a directory only to reach its entries, or anything only to change its mode.
const traverse = unix.O_PATH

// chmodTraversed goes through /proc, since fchmod refuses such a descriptor.
func chmodTraversed(file *os.File, mode os.FileMode) error {
	return unix.Chmod(fmt.Sprint("/proc/self/fd/", file.Fd()), uint32(mode))
}
