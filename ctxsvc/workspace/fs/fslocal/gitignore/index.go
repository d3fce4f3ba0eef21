package gitignore

import (
	"encoding/binary"
	"encoding/hex"
	"path/filepath"
	"slices"
	"strings"
)

// readIndex returns the tracked paths, by gitformat-index(5). The index reader of go-git refuses
// split and sparse indexes, and takes one kind of hash for each build.
func (s System) readIndex(gitDir string, hashSize int) []string {
	content, _ := s.Read(filepath.Join(gitDir, "index"))
	paths, link := parseIndex(content, hashSize)
	if link.rest == "" {
		return paths
	}
	content, _ = s.Read(filepath.Join(gitDir, "sharedindex."+hex.EncodeToString([]byte(link.take(hashSize)))))
	shared, _ := parseIndex(content, hashSize)
	clearDeleted(shared, &link)
	// An entry that only replaces a shared one has no name.
	return slices.DeleteFunc(append(paths, shared...), func(path string) bool { return path == "" })
}

// parseIndex also returns the extension that a split index has. A damaged index has no paths.
func parseIndex(content string, hashSize int) (paths []string, link cursor) {
	const statBytes, extendedFlag, maxPathBytes = 40, 0x4000, 4096
	c := cursor{rest: content}
	signature, version, count := c.take(4), c.number(4), c.number(4)
	if signature != "DIRC" {
		return nil, link
	}
	var path string
	for range count {
		before := len(c.rest)
		c.take(statBytes + hashSize)
		if c.number(2)&extendedFlag != 0 {
			c.take(2)
		}
		if version < 4 {
			path = c.name()
			c.take((len(c.rest) - before) & 7) // An entry is padded to a multiple of eight bytes.
		} else {
			dropped := min(c.varint(), uint64(len(path)))
			path = path[:len(path)-int(dropped)] + c.name()
		}
		if c.short || len(path) > maxPathBytes {
			return nil, link
		}
		paths = append(paths, path)
	}
	for len(c.rest) > hashSize {
		name := c.take(4)
		if data := c.take(int(c.number(4))); name == "link" {
			link.rest = data
		}
	}
	return paths, link
}

// clearDeleted empties the paths that an EWAH bitmap marks. Each of its chunks is a word that
// counts a run of equal words and the literal words that follow it.
func clearDeleted(paths []string, bitmap *cursor) {
	bitmap.take(4) // This skips the number of bits.
	words := cursor{rest: bitmap.take(8 * int(bitmap.number(4)))}
	apply := func(word uint64) {
		n := min(64, len(paths))
		for bit := range n {
			if word>>bit&1 != 0 {
				paths[bit] = ""
			}
		}
		paths = paths[n:]
	}
	for words.rest != "" {
		chunk := words.number(8)
		for run := uint32(chunk >> 1); run > 0 && len(paths) > 0; run-- {
			apply(-(chunk & 1))
		}
		for literals := chunk >> 33; literals > 0 && words.rest != ""; literals-- {
			apply(words.number(8))
		}
	}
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
