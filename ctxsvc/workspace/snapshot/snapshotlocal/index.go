package snapshotlocal

import (
	"cmp"
	"path/filepath"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
)

// index is a workspace as it was at one time. It is stored as a whole version and what has changed
// since, because writing all of a large one takes longer than finding out what has changed.
type index struct {
	version  int64 // It is zero until a whole version is stored.
	entries  map[string]*entry
	recent   map[string]bool // These paths are not as the whole version has them.
	leftOut  []string
	packSize int64
}

// entry is an item and, for a file, the place of its content in the pack.
type entry struct {
	fs.Item
	Kept           bool
	Offset, Length int64
	Checksum       uint32
	// Racy marks a file that was read so soon after a change that the next might leave the same times.
	Racy bool
}

// storedIndex is a whole version, or the changes to one. There an absent item stands for one that has gone.
type storedIndex struct {
	Version  int64
	Entries  []entry
	LeftOut  []string
	PackSize int64
}

func loadIndex(dir string) (*index, error) {
	var whole, recent storedIndex
	if err := load(filepath.Join(dir, indexFile), &whole); err != nil {
		return nil, err
	}
	if load(filepath.Join(dir, recentFile), &recent) != nil || recent.Version != whole.Version {
		recent = storedIndex{LeftOut: whole.LeftOut, PackSize: whole.PackSize}
	}
	x := &index{
		version: whole.Version, leftOut: recent.LeftOut, packSize: recent.PackSize,
		entries: make(map[string]*entry, len(whole.Entries)), recent: map[string]bool{},
	}
	for i := range whole.Entries {
		x.entries[whole.Entries[i].Path] = &whole.Entries[i]
	}
	for i, e := range recent.Entries {
		if x.recent[e.Path], x.entries[e.Path] = true, &recent.Entries[i]; e.Kind == fs.Absent {
			delete(x.entries, e.Path)
		}
	}
	return x, nil
}

func (x *index) save(dir string) error {
	stored := storedIndex{Version: x.version, LeftOut: x.leftOut, PackSize: x.packSize}
	if x.version == 0 || len(x.recent) > len(x.entries)/10 {
		stored.Version = time.Now().UnixNano()
		whole := stored
		whole.Entries = make([]entry, 0, len(x.entries))
		for _, e := range x.entries {
			whole.Entries = append(whole.Entries, *e)
		}
		if err := save(filepath.Join(dir, indexFile), whole); err != nil {
			return err
		}
		x.version = stored.Version
		clear(x.recent)
	}
	for path := range x.recent {
		stored.Entries = append(stored.Entries, *cmp.Or(x.entries[path], &entry{Item: fs.Item{Path: path}}))
	}
	return save(filepath.Join(dir, recentFile), stored)
}

func (x *index) keepOnly(items []fs.Item) {
	present := make(map[string]bool, len(items))
	for _, item := range items {
		present[item.Path] = true
	}
	for path := range x.entries {
		if !present[path] {
			delete(x.entries, path)
			x.recent[path] = true
		}
	}
}

// isMostlyGarbage reports whether the pack holds so many old versions that it is best made anew.
func (x *index) isMostlyGarbage() bool {
	const slack = 64 << 20
	var live int64
	for _, e := range x.entries {
		live += e.Length
	}
	return x.packSize > 2*live+slack
}
