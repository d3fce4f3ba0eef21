package local

import "golang.org/x/sys/unix"

// traverse opens a directory only to reach its entries.
const traverse = unix.O_PATH

func renameNew(dir int, from, to string) error {
	return unix.Renameat2(dir, from, dir, to, unix.RENAME_NOREPLACE)
}
