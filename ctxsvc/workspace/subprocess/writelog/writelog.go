// Package writelog carries the paths that confined programs write from their supervisors to dsh.
package writelog

import (
	"bytes"
	"encoding/binary"
	"io"
	"math"
	"os"
)

// Entry says that a program is about to write, make, move or remove what is at a path.
type Entry struct {
	Path string // It is canonical.
	Time int64  // Times are in Unix milliseconds.
	// Prior is when the file last changed before. It is zero if there was no regular file.
	Prior int64
	Kind  Kind
}

// Kind is what happens to a path.
type Kind byte

// The kinds. A rename is logged as Leaves and then Arrives, and takes along what lies beneath.
const (
	Changes Kind = iota
	Leaves
	Arrives
)

const headerSize = 8 + 8 + 1

// Encode returns what a supervisor appends to the file of a [Log], in one write.
func (e Entry) Encode() []byte {
	data := make([]byte, headerSize, headerSize+len(e.Path)+1)
	binary.NativeEndian.PutUint64(data, uint64(e.Time))
	binary.NativeEndian.PutUint64(data[8:], uint64(e.Prior))
	data[16] = byte(e.Kind)
	return append(append(data, e.Path...), 0)
}

// decode leaves over an entry that is still being appended.
func decode(data []byte) (entries []Entry, rest []byte) {
	for len(data) > headerSize {
		path, after, whole := bytes.Cut(data[headerSize:], []byte{0})
		if !whole {
			break
		}
		time, prior := binary.NativeEndian.Uint64(data), binary.NativeEndian.Uint64(data[8:])
		entries = append(entries, Entry{string(path), int64(time), int64(prior), Kind(data[16])})
		data = after
	}
	return entries, data
}

// Log is a file in memory with many writers and one reader.
type Log struct {
	*os.File
	taken int64
}

// Take returns the entries that are new since the last call.
func (l *Log) Take() []Entry {
	// What cannot be read now stays for the next call.
	data, _ := io.ReadAll(io.NewSectionReader(l.File, l.taken, math.MaxInt64-l.taken))
	entries, rest := decode(data)
	if len(entries) > 0 {
		l.taken += int64(len(data) - len(rest))
		l.release()
	}
	return entries
}
