//go:build !linux

package disk

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
)

func lease(dir string, hash [sha256.Size]byte) (*Lock, error) {
	return Take(filepath.Join(dir, hex.EncodeToString(hash[:16])))
}
