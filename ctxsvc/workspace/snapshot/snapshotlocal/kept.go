package snapshotlocal

import (
	"os"
	"path/filepath"
	"slices"
)

// keptIndex is the index of the mirror that was last refreshed. It spares the next snapshot reading it again.
type keptIndex struct {
	*index
	files []os.FileInfo // These are the mirror's, as they were. One that was missing is nil.
}

func mirrorFiles(dir string) (files []os.FileInfo) {
	for _, name := range []string{indexFile, recentFile, packFile} {
		info, _ := os.Stat(filepath.Join(dir, name))
		files = append(files, info)
	}
	return files
}

func isUnchanged(a, b os.FileInfo) bool {
	return a != nil && b != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// takeIndex returns the index of a locked mirror, which is the caller's to change.
func (s *Store) takeIndex(dir string) *index {
	kept := s.kept.Swap(nil)
	if kept != nil && slices.EqualFunc(kept.files, mirrorFiles(dir), isUnchanged) && !kept.isMostlyGarbage() {
		return kept.index
	}
	return loadMirror(dir)
}

// keepIndex is for an index that is as the mirror has it stored.
func (s *Store) keepIndex(dir string, x *index) { s.kept.Store(&keptIndex{x, mirrorFiles(dir)}) }
