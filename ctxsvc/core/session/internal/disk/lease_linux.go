package disk

import (
	"crypto/sha256"
	"encoding/binary"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// lease locks one byte of a file that all sessions share, because making and removing
// a file for each would be a quarter of what storing a short session costs.
func lease(dir string, hash [sha256.Size]byte) (*Lock, error) {
	set := func(file *os.File, kind int16) error {
		at := int64(binary.BigEndian.Uint64(hash[:]) >> 2)
		return unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: at, Len: 1})
	}
	file, err := create(filepath.Join(dir, "leases"))
	if err != nil {
		return nil, err
	}
	if err := set(file, unix.F_WRLCK); err != nil {
		file.Close()
		return nil, err
	}
	return &Lock{file, func(file *os.File) error { return set(file, unix.F_UNLCK) }}, nil
}
