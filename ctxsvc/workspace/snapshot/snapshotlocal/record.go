package snapshotlocal

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot"
)

const coveredPrefix = "file-"

// covered is a path of which a recording has a snapshot of its own.
type covered struct {
	Path   string
	Before snapshot.State
	Late   bool // The workspace was covered first.
}

// version is an item with its content, if that could be had.
type version struct {
	fs.Item
	content []byte
	kept    bool
}

func (v version) state() snapshot.State {
	state := snapshot.State{Kind: v.Kind, Permissions: v.Permissions, Target: v.Target}
	if v.Kind == fs.Directory {
		state.Permissions |= 0o700 // Otherwise nothing could be restored in it.
	}
	if v.kept {
		state.Hash = hash(v.content)
	}
	return state
}

// look returns what is at a path now.
func (s *Store) look(policy sandbox.Policy, path string) (now version, err error) {
	policy = forReading(policy)
	now.Item, err = s.Files.Describe(policy, path)
	if err != nil || now.Kind != fs.File || now.Size > s.maxFileBytes() {
		return now, err
	}
	err = s.Files.ReadEach(policy, []string{path}, func(_ int, file io.Reader, unopened error) error {
		var content bytes.Buffer
		now.kept = unopened == nil && s.readInto(&content, file)
		now.content = content.Bytes()
		return nil
	})
	return now, err
}

// keep stores the content of a version in a recording.
func (s *Store) keep(id snapshot.ID, v version) (snapshot.State, error) {
	state := v.state()
	if !v.kept {
		return state, nil
	}
	return state, os.WriteFile(s.path(id, state.Hash), v.content, 0o600)
}

// CoverWorkspace implements [snapshot.Store].
func (s *Store) CoverWorkspace(ctx context.Context, policy sandbox.Policy, id snapshot.ID) error {
	if home, _ := filepath.EvalSymlinks(s.UserHome); policy.Workspace == "/" || policy.Workspace == home {
		return snapshot.TooLarge.Errorf("the workspace holds your whole home directory")
	}
	if err := s.useMirror(id, snapshot.Tag(policy.Workspace)); err != nil {
		return err
	}
	if err := s.recentRefusal(policy.Workspace); err != nil {
		return err
	}
	err := s.withMirror(ctx, policy, func(dir string) error {
		for _, name := range []string{packFile, recentFile, indexFile} { // The last says that all are there.
			err := os.Link(filepath.Join(dir, name), s.path(id, openDir, name))
			if err != nil && (name != recentFile || !errors.Is(err, os.ErrNotExist)) {
				return err
			}
		}
		return nil
	})
	if errors.Is(err, snapshot.TooLarge) {
		s.rememberRefusal(policy.Workspace, err)
	}
	return err
}

// CoverFile implements [snapshot.Store]. It also covers the directories that writing the file would make.
func (s *Store) CoverFile(policy sandbox.Policy, id snapshot.ID, path string) error {
	if !policy.CanRead(path) {
		return nil
	}
	late := exists(s.path(id, openDir, indexFile))
	for at := path; at != "/"; at = filepath.Dir(at) {
		note := s.path(id, openDir, coveredPrefix+snapshot.Tag(at))
		if exists(note) {
			return nil
		}
		now, err := s.look(policy, at)
		if err != nil || at != path && now.Kind != fs.Absent {
			return err
		}
		before, err := s.keep(id, now)
		if err != nil {
			return err
		}
		if err := save(note, covered{at, before, late}); err != nil {
			return err
		}
	}
	return nil
}

// ending is the work of [Store.End].
type ending struct {
	*Store
	policy   sandbox.Policy
	id       snapshot.ID
	activity snapshot.Activity
	changes  map[string]snapshot.Change
	indexed  map[string]*entry     // This is the workspace as it was, if it was covered.
	inodes   func() map[int64]bool // These are those of indexed.
}

// End implements [snapshot.Store].
func (s *Store) End(ctx context.Context, policy sandbox.Policy, id snapshot.ID, activity snapshot.Activity) error {
	e := &ending{Store: s, policy: policy, id: id, activity: activity, changes: map[string]snapshot.Change{}}
	e.inodes = sync.OnceValue(func() map[int64]bool {
		inodes := make(map[int64]bool, len(e.indexed))
		for _, known := range e.indexed {
			inodes[known.Inode] = true
		}
		return inodes
	})
	if exists(s.path(id, openDir, indexFile)) {
		if err := e.compareWorkspace(ctx); err != nil {
			return err
		}
	}
	if err := e.compareFiles(); err != nil {
		return err
	}
	if err := e.spareOthers(); err != nil {
		return err
	}
	changes := slices.Collect(maps.Values(e.changes))
	slices.SortFunc(changes, func(a, b snapshot.Change) int { return strings.Compare(a.Path, b.Path) })
	if err := save(s.path(id, changesFile), changes); err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(s.path(id, openDir)), s.trimSession(id))
}

func (e *ending) compareWorkspace(ctx context.Context) error {
	before, err := loadIndex(e.path(e.id, openDir))
	if err != nil {
		return err
	}
	e.indexed = before.entries
	pack, err := os.Open(e.path(e.id, openDir, packFile))
	if err != nil {
		return err
	}
	defer pack.Close()
	suspects, err := e.suspects(ctx, before)
	if err != nil {
		return err
	}
	for _, path := range suspects {
		var was version
		if known := e.indexed[path]; known != nil {
			was.Item = known.Item
			was.content, was.kept = known.content(pack)
		}
		now, err := e.look(e.policy, path)
		if err != nil || isSame(was, now) {
			continue // What cannot be looked at cannot be restored either.
		}
		state, err := e.keep(e.id, was)
		if err != nil {
			return err
		}
		if err := e.add(state, now); err != nil {
			return err
		}
	}
	return nil
}

// suspects returns the paths that stat cannot vouch for. A file that was ignored and no longer is
// may look new, and is not one of them.
func (e *ending) suspects(ctx context.Context, before *index) (paths []string, err error) {
	tree, err := e.scan(ctx, forReading(e.policy))
	if err != nil && !errors.Is(err, snapshot.TooLarge) { // If it has outgrown a limit, some new files are missed.
		return nil, err
	}
	unknown, unchanged := setOf(before.leftOut), make(map[*entry]bool, len(tree.Items))
	for _, item := range tree.Items {
		if was := e.indexed[item.Path]; was != nil {
			unchanged[was] = was.Item == item && !was.Racy
		} else if !unknown.covers(item.Path) {
			paths = append(paths, item.Path)
		}
	}
	for _, was := range before.entries {
		if !unchanged[was] {
			paths = append(paths, was.Path)
		}
	}
	return paths, nil
}

func isSame(a, b version) bool {
	if a.Kind == fs.File && !a.kept {
		return a.Item == b.Item
	}
	return a.state() == b.state()
}

func (e *ending) compareFiles() error {
	notes, err := os.ReadDir(e.path(e.id, openDir))
	if err != nil {
		return err
	}
	for _, note := range notes {
		var file covered
		if !strings.HasPrefix(note.Name(), coveredPrefix) || load(e.path(e.id, openDir, note.Name()), &file) != nil {
			continue
		}
		now, err := e.look(e.policy, file.Path)
		if err != nil {
			continue
		}
		// The earlier snapshot is the one that counts. A file that came and went after it is no change.
		_, changed := e.changes[file.Path]
		if file.Late && (changed || e.indexed[file.Path] != nil || now.Kind == fs.Absent) {
			continue
		}
		delete(e.changes, file.Path)
		if unknown := now.Kind == fs.File && !now.kept; unknown || now.state() != file.Before {
			if err := e.add(file.Before, now); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *ending) add(before snapshot.State, now version) error {
	after, err := e.keep(e.id, now)
	author := authorOf(now.Item, e.activity)
	existed := isOld(now.Item, e.activity) || e.indexed != nil && predates(now.Item, e.activity)
	if existed && !e.inodes()[now.Inode] { // Undoing would delete what may be its only copy.
		author = snapshot.Either
	}
	e.changes[now.Path] = snapshot.Change{
		Path: now.Path, Before: before, After: after,
		Doubtful: author == snapshot.Person, Unsure: author == snapshot.Either,
	}
	return err
}
