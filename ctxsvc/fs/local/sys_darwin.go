package local

import "golang.org/x/sys/unix"

// traverse opens a directory only to reach its entries.
const traverse = unix.O_EVTONLY

func renameNew(dir int, from, to string) error {
	return unix.RenameatxNp(dir, from, dir, to, unix.RENAME_EXCL)
}
