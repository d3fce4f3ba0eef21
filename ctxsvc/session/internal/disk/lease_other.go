//go:build !linux

package disk

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"syscall"
)

func lease(dir string, hash [sha256.Size]byte) (*Lock, error) {
	return take(filepath.Join(dir, hex.EncodeToString(hash[:16])), syscall.LOCK_NB)
}
