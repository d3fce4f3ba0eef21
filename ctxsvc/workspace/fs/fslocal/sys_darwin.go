package fslocal

import (
	"os"

	"golang.org/x/sys/unix"
)

// traverse opens a directory only to reach its entries, or anything only to change its mode.
const traverse = unix.O_EVTONLY

func chmodTraversed(file *os.File, mode os.FileMode) error { return file.Chmod(mode) }
