package draft

import "golang.org/x/sys/unix"

// openUnnamed always fails: macOS has no such files.
func openUnnamed(int, uint32) (int, error) { return -1, unix.ENOTSUP }

func linkUnnamed(_, _ int, _ string) error { return unix.ENOTSUP }

func renameNew(dir int, from, to string) error {
	return unix.RenameatxNp(dir, from, dir, to, unix.RENAME_EXCL)
}
