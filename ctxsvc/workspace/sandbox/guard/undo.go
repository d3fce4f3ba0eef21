package guard

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/gitdir"
	"github.com/dsh-go/dsh/internal/draft"
)

// asidePrefix begins the name of what is kept in place, under which no program looks for it.
const asidePrefix = ".dsh-undone-"

// file is the state of a path.
type file struct {
	exists  bool
	mode    fs.FileMode
	content string // The content of a link is its target.
	whole   bool   // whole is false if it was too large to record, and content only describes it.
	owner   string
}

func load(path string) file {
	info, err := os.Lstat(path)
	if err != nil {
		return file{}
	}
	f := file{exists: true, mode: info.Mode()}
	switch {
	case info.IsDir():
	case info.Mode().Type() == fs.ModeSymlink:
		f.content, err = os.Readlink(path)
	default:
		var content []byte
		content, err = gitdir.ReadFile(path, gitdir.MaxFileBytes)
		f.content = string(content)
	}
	if f.whole = err == nil; !f.whole {
		v, _ := versionOf(path)
		f.content = fmt.Sprint(v.inode, v.changed)
	}
	return f
}

func (f file) equal(other file) bool {
	if f.mode.IsDir() {
		return other.mode.IsDir()
	}
	return f.exists == other.exists && f.mode == other.mode && f.content == other.content
}

func (f file) with(content string) file {
	f.content = content
	return f
}

// undo puts back a file that has changed, or takes away a new one.
func (s *survey) undo(path string, old, now file) {
	switch {
	case old.exists && old.whole:
		s.replace(path, old, "restored "+path)
	case old.exists || !s.isCopiedHook(path, now):
		s.replace(path, file{}, "removed "+path)
	}
}

// isCopiedHook reports whether a new hook is one that the user has elsewhere, as in a
// repository that was moved, a new worktree, or the template that git init copies.
func (s *survey) isCopiedHook(path string, now file) bool {
	isHook := slices.Contains(gitdir.HookNames(), filepath.Base(path)) || filepath.Base(filepath.Dir(path)) == "_"
	if !isHook || !now.mode.IsRegular() {
		return false
	}
	for other, f := range s.before.files {
		if filepath.Base(other) == filepath.Base(path) && f.equal(now) {
			return true
		}
	}
	return slices.ContainsFunc(s.global, func(entry gitdir.Entry) bool {
		if entry.Key() != "init.templatedir" {
			return false
		}
		original := s.follow(s.expand("/", entry.Value) + "/hooks/" + filepath.Base(path))
		return !s.policy.CanWrite(original) && now.whole && load(original).content == now.content && exists(original)
	})
}

// restoreMissing puts back what was deleted, unless its whole repository was.
func (s *survey) restoreMissing() {
	for _, path := range slices.Sorted(maps.Keys(s.before.files)) {
		old := s.before.files[path]
		if old.owner == "" || !old.whole || s.record.files[path].exists || exists(path) || s.isSealed(path) {
			continue
		}
		if old.owner != "/" && !exists(old.owner+"/HEAD") || s.follow(path) != path {
			continue
		}
		s.replace(path, old, "restored "+path)
		s.record.files[path] = old
	}
}

// replace puts a file, which need not exist, at a path. What was there is kept.
func (s *survey) replace(path string, with file, note string) {
	kept, err := s.swap(path, with)
	if errors.Is(err, fs.ErrPermission) && s.unlock(filepath.Dir(path)) == nil {
		kept, err = s.swap(path, with)
	}
	switch {
	case err != nil:
		note = fmt.Sprintf("could NOT undo a change to %s (%v)", path, err)
		s.options.Logger.Warn("the sandbox could not undo a change that can make git or a shell run code",
			"path", path, "error", err)
	case kept != "":
		note += " (the changed version is kept as " + kept + ")"
	}
	s.undone = append(s.undone, note)
}

// open returns the outermost writable root above a path. Working through it keeps a
// command that swaps in a link from leading dsh anywhere that it could not write itself.
func (s *survey) open(path string) (root *os.Root, name string, err error) {
	for _, dir := range slices.Sorted(slices.Values(s.policy.Writable)) {
		if sandbox.Within(path, dir) {
			if name, err = filepath.Rel(dir, path); err != nil {
				return nil, "", err
			}
			root, err = os.OpenRoot(dir)
			return root, name, err
		}
	}
	return nil, "", fs.ErrInvalid
}

func (s *survey) unlock(dir string) error {
	root, name, err := s.open(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	info, err := root.Stat(name)
	if err != nil {
		return err
	}
	return root.Chmod(name, info.Mode()|0o700)
}

func (s *survey) swap(path string, with file) (kept string, _ error) {
	root, name, err := s.open(path)
	if err != nil {
		return "", err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return "", err
	}
	info, err := root.Lstat(name)
	if err == nil {
		// One file replaces another in a single step, so that git never finds its config missing.
		if kept, err = s.keep(root, name, info); err == nil && (!with.exists || with.mode.IsDir()) {
			err = root.RemoveAll(name)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	if !with.exists {
		return kept, nil
	}
	return kept, write(root, name, with)
}

// keep copies a file or link to dsh's home. Anything else is renamed where it is, which
// takes no time and no room.
func (s *survey) keep(root *os.Root, name string, info fs.FileInfo) (string, error) {
	if kept, err := s.copyOut(root, name, info); err == nil {
		return kept, nil
	}
	aside := filepath.Join(filepath.Dir(name), asidePrefix+rand.Text()[:6])
	return filepath.Join(root.Name(), aside), root.Rename(name, aside)
}

func (s *survey) copyOut(root *os.Root, name string, info fs.FileInfo) (kept string, err error) {
	var content []byte
	switch {
	case info.Mode().Type() == fs.ModeSymlink:
		var target string
		target, err = root.Readlink(name)
		content = []byte("a link to " + target + "\n")
	case info.Mode().IsRegular() && info.Size() <= gitdir.MaxFileBytes:
		content, err = root.ReadFile(name)
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		return "", err
	}
	if s.keepDir == "" {
		s.keepDir = filepath.Join(s.options.KeepDir, time.Now().Format("20060102-150405-")+rand.Text()[:6])
	}
	kept = filepath.Join(s.keepDir, filepath.Base(root.Name()), name)
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return "", err
	}
	return kept, os.WriteFile(kept, content, 0o600)
}

func write(root *os.Root, name string, f file) error {
	if f.mode.IsDir() {
		return root.Mkdir(name, f.mode.Perm())
	}
	dir, err := root.Open(filepath.Dir(name))
	if err != nil {
		return err
	}
	defer dir.Close()
	if f.mode.Type() == fs.ModeSymlink {
		return draft.Symlink(f.content, int(dir.Fd()), filepath.Base(name))
	}
	next, err := draft.New(int(dir.Fd()), 0o600)
	if err != nil {
		return err
	}
	defer next.Discard()
	if _, err := next.WriteString(f.content); err != nil {
		return err
	}
	if err := next.Chmod(f.mode.Perm()); err != nil {
		return err
	}
	if err := next.MakeRenamable(""); err != nil {
		return err
	}
	return next.Publish(filepath.Base(name))
}
