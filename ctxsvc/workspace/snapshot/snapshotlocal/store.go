// Package snapshotlocal keeps the recordings of this machine's files.
//
// Each workspace has a mirror in workspaces/TAG: a pack, to which the content of files is only ever
// appended, and an index of where each lies and how it looked to stat. A snapshot brings the mirror
// up to date and hard-links both into the recording, sessions/TAG/NAME, so a mirror can be dropped
// at any time. When a recording ends, it copies out the files that changed and lets go of the rest.
package snapshotlocal

import (
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
)

// The names in a recording. Beside them lies the content of files, by hash.
const (
	openDir     = "open" // It holds the index, the pack and the covered files until the recording ends.
	changesFile = "changes"
	indexFile   = "index"
	recentFile  = "recent"
	packFile    = "pack"
	othersFile  = "others"
)

// Limits bound what is kept.
type Limits struct {
	MaxFiles       int `json:"maxFiles,omitzero" min:"1" doc:"in a workspace with more, only what the file tools change is recorded"`
	MaxWorkspaceMb int `json:"maxWorkspaceMb,omitzero" min:"1" doc:"likewise for the size of its files"`
	MaxFileMb      int `json:"maxFileMb,omitzero" min:"1" doc:"no copy is kept of a larger file"`
	MaxSessionMb   int `json:"maxSessionMb,omitzero" min:"1" doc:"past this, a session's oldest changes are forgotten"`
	MaxAgeDays     int `json:"maxAgeDays,omitzero" min:"1" doc:"the changes of a session that has made none for so long are forgotten"`
}

// Defaults returns the limits that hold unless the user sets others.
func Defaults() Limits {
	return Limits{MaxFiles: 100_000, MaxWorkspaceMb: 1024, MaxFileMb: 16, MaxSessionMb: 512, MaxAgeDays: 30}
}

// Store is a [snapshot.Store] in a directory that agents cannot read.
type Store struct {
	Limits
	Files    fs.Trees
	Root     string
	Home     string // It is dsh's own, and is never part of a snapshot.
	UserHome string

	kept atomic.Pointer[keptIndex]
}

// Begin implements [snapshot.Store].
func (s *Store) Begin(id snapshot.ID) error { return os.MkdirAll(s.path(id, openDir), 0o700) }

// Changes implements [snapshot.Store].
func (s *Store) Changes(id snapshot.ID) (changes []snapshot.Change, err error) {
	if load(s.path(id, changesFile), &changes) == nil {
		return changes, nil
	}
	if exists(s.path(id, openDir)) {
		return nil, snapshot.Unfinished.Errorf("these changes are still being recorded")
	}
	return nil, errGone()
}

// Content implements [snapshot.Store].
func (s *Store) Content(id snapshot.ID, file snapshot.State) ([]byte, error) {
	content, err := os.ReadFile(s.path(id, file.Hash))
	if err != nil || hash(content) != file.Hash {
		return nil, errGone()
	}
	return content, nil
}

func errGone() error { return snapshot.Gone.Errorf("the copies of these files are no longer kept") }

// path stays among the recordings whatever the id is, since an imported log may name any.
func (s *Store) path(id snapshot.ID, names ...string) string {
	return filepath.Join(s.Root, "sessions", filepath.Clean("/"+string(id)), filepath.Join(names...))
}

func (s *Store) maxFileBytes() int64 { return int64(s.MaxFileMb) << 20 }

// forReading keeps credentials and conversations out of snapshots, even with full access.
func forReading(policy sandbox.Policy) sandbox.Policy {
	policy.Mode = sandbox.ReadOnly
	return policy
}

func hash(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func load(path string, value any) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return gob.NewDecoder(bytes.NewReader(data)).Decode(value)
}

// save replaces a file, which nobody else may be saving. It does not wait for the disk: whatever
// is read back is checked.
func save(path string, value any) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	err = gob.NewEncoder(file).Encode(value)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
