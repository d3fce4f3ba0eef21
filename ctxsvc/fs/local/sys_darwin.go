package local

import "golang.org/x/sys/unix"

// traverse opens a directory only to reach its entries.
const traverse = unix.O_EVTONLY

// openUnnamed always fails: macOS has no such files.
func openUnnamed(handle, uint32) (handle, error) { return -1, unix.ENOTSUP }

func linkUnnamed(_, _ handle, _ string) error { return unix.ENOTSUP }

func renameNew(dir int, from, to string) error {
	return unix.RenameatxNp(dir, from, dir, to, unix.RENAME_EXCL)
}
