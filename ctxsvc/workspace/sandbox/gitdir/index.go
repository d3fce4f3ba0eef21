package gitdir

import (
	"bytes"
	"encoding/binary"
)

// The layout of an index, from gitformat-index(5).
const (
	maxIndexBytes = 1 << 30
	headerBytes   = 12
	statBytes     = 40
	modeOffset    = 24
	gitlinkMode   = 0o160000
	extendedFlag  = 0x4000
)

// Gitlinks lists the nested repositories that an index tracks, which git status enters.
// A hash has 20 bytes, or 32 in a SHA-256 repository.
func Gitlinks(index string, hashBytes int) (paths []string) {
	data, err := ReadFile(index, maxIndexBytes)
	if err != nil || len(data) < headerBytes {
		return nil
	}
	compressed, count := binary.BigEndian.Uint32(data[4:]) == 4, binary.BigEndian.Uint32(data[8:])
	var name []byte
	for data = data[headerBytes:]; count > 0 && len(data) > statBytes+hashBytes+4; count-- {
		at := statBytes + hashBytes + 2
		if binary.BigEndian.Uint16(data[at-2:])&extendedFlag != 0 {
			at += 2
		}
		shared := 0
		if compressed {
			dropped, size := offsetNumber(data[at:])
			shared, at = min(max(len(name)-dropped, 0), len(name)), at+size
		}
		rest, _, _ := bytes.Cut(data[at:], []byte{0})
		name = append(name[:shared], rest...)
		if binary.BigEndian.Uint32(data[modeOffset:])&0o170000 == gitlinkMode {
			paths = append(paths, string(name))
		}
		if at += len(rest) + 1; !compressed {
			at = (at + 7) &^ 7
		}
		data = data[min(at, len(data)):]
	}
	return paths
}

// offsetNumber decodes git's own variable-length integer.
func offsetNumber(data []byte) (number, size int) {
	for i, b := range data {
		if number = number<<7 | int(b&0x7f); b < 0x80 {
			return number, i + 1
		}
		number++
	}
	return 0, len(data)
}
