package gitdir

import (
	"encoding/binary"
	"encoding/hex"
	"path/filepath"
	"slices"
	"strings"
)

const (
	maxIndexBytes = 1 << 30
	gitlinkMode   = 0o160000
)

// Tracked is an entry of an index.
type Tracked struct {
	Path string
	Mode uint32
}

// Gitlinks lists the nested repositories that an index tracks, which git status enters.
func Gitlinks(index string, hashBytes int) (paths []string) {
	read := func(path string) (string, bool) {
		content, err := ReadFile(path, maxIndexBytes)
		return string(content), err == nil
	}
	for _, entry := range ReadIndex(read, index, hashBytes) {
		if entry.Mode&0o170000 == gitlinkMode {
			paths = append(paths, entry.Path)
		}
	}
	return paths
}

// ReadIndex follows gitformat-index(5). A hash has 20 bytes, or 32 in a SHA-256 repository. The index
// reader of go-git refuses split and sparse indexes, and takes one kind of hash for each build.
func ReadIndex(read func(path string) (string, bool), index string, hashBytes int) []Tracked {
	content, _ := read(index)
	entries, link := parseIndex(content, hashBytes)
	var shared []Tracked
	if link.rest != "" {
		name := "sharedindex." + hex.EncodeToString([]byte(link.take(hashBytes)))
		content, _ = read(filepath.Join(filepath.Dir(index), name))
		shared, _ = parseIndex(content, hashBytes)
	}
	deleted := link.bitmap(len(shared))
	replaced := link.bitmap(len(shared))
	// The first entries take the place of shared ones, and have no names of their own.
	for i, at := range replaced[:min(len(replaced), len(entries))] {
		shared[at].Mode = entries[i].Mode
	}
	for _, at := range deleted {
		shared[at].Path = ""
	}
	return slices.DeleteFunc(append(entries, shared...), func(entry Tracked) bool { return entry.Path == "" })
}

// parseIndex also returns the extension that a split index has. It stops where an index is damaged.
func parseIndex(content string, hashBytes int) (entries []Tracked, link cursor) {
	const beforeMode, afterMode, extendedFlag, maxPathBytes = 24, 12, 0x4000, 4096
	c := cursor{rest: content}
	signature, version, count := c.take(4), c.number(4), c.number(4)
	if signature != "DIRC" {
		return nil, link
	}
	var path []byte
	for range count {
		before := len(c.rest)
		c.take(beforeMode)
		mode := uint32(c.number(4))
		c.take(afterMode + hashBytes)
		if c.number(2)&extendedFlag != 0 {
			c.take(2)
		}
		if version < 4 {
			path = append(path[:0], c.name()...)
			c.take((len(c.rest) - before) & 7) // An entry is padded to a multiple of eight bytes.
		} else {
			dropped := min(c.varint(), uint64(len(path)))
			path = append(path[:len(path)-int(dropped)], c.name()...)
		}
		if c.short {
			break
		}
		entry := Tracked{Mode: mode}
		if len(path) <= maxPathBytes { // A longer one names no file, and must not hide those after it.
			entry.Path = string(path)
		}
		entries = append(entries, entry)
	}
	for len(c.rest) > hashBytes {
		name := c.take(4)
		if data := c.take(int(c.number(4))); name == "link" {
			link.rest = data
		}
	}
	return entries, link
}

// bitmap returns the positions below a limit that an EWAH bitmap marks. Each of its chunks is a
// word that counts a run of equal words and the literal words that follow it.
func (c *cursor) bitmap(limit int) (marked []int) {
	c.take(4) // This skips the number of bits.
	words := cursor{rest: c.take(8 * int(c.number(4)))}
	c.take(4) // This skips the place of the last chunk.
	at := 0
	apply := func(word uint64) {
		for end := min(at+64, limit); at < end; at, word = at+1, word>>1 {
			if word&1 != 0 {
				marked = append(marked, at)
			}
		}
	}
	for words.rest != "" {
		chunk := words.number(8)
		for run := uint32(chunk >> 1); run > 0 && at < limit; run-- {
			apply(-(chunk & 1))
		}
		for literals := chunk >> 33; literals > 0 && words.rest != ""; literals-- {
			apply(words.number(8))
		}
	}
	return marked
}

// cursor reads binary data, and gives nothing once that has run short.
type cursor struct {
	rest  string
	short bool
}

func (c *cursor) take(n int) (taken string) {
	if n < 0 || n > len(c.rest) {
		*c = cursor{short: true}
		return ""
	}
	taken, c.rest = c.rest[:n], c.rest[n:]
	return taken
}

func (c *cursor) number(size int) uint64 {
	var padded [8]byte
	copy(padded[8-size:], c.take(size))
	return binary.BigEndian.Uint64(padded[:])
}

func (c *cursor) name() string {
	name := c.take(strings.IndexByte(c.rest, 0))
	c.take(1)
	return name
}

// varint reads git's offset encoding, in which each further byte also adds one.
func (c *cursor) varint() (n uint64) {
	for {
		b := c.number(1)
		n |= b & 0x7f
		if b < 0x80 {
			return n
		}
		n = (n + 1) << 7
	}
}
