package caches

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// The search for lock files goes this deep, and into this many directories at most.
const (
	maxDepth = 3
	maxDirs  = 500
)

// cache is the directory of one workspace. It gets symbolic links to the user's downloads, which
// commands can read through but not write through. A hard link would let them do both.
type cache struct {
	dir, workspace string
	user           user

	mu   sync.Mutex
	made fs.FileInfo // made describes dir as it was when it was given its links.
	// linked maps each lock file to the time of the version that has its links.
	linked map[string]time.Time
}

// linkDownloads links what the workspace's lock files name, if they have changed.
func (c *cache) linkDownloads() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Commands write here, so no link of theirs may be followed out of it.
	root, err := os.OpenRoot(c.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	info, err := root.Stat(".")
	if err != nil {
		return err
	}
	l := &linker{root: root, user: c.user}
	if !os.SameFile(info, c.made) {
		c.made, c.linked = info, findLockFiles(c.workspace)
		l.linkSetup(c.workspace)
	}
	for path, linked := range c.linked {
		info, err := os.Lstat(path)
		if err != nil || info.ModTime().Equal(linked) {
			continue
		}
		c.linked[path] = info.ModTime()
		if data, err := readRegular(path); err == nil {
			lockFiles[info.Name()](l, data)
		}
	}
	return l.err
}

// findLockFiles returns those beneath the workspace, and the places for them in it and above it.
func findLockFiles(workspace string) map[string]time.Time {
	found := map[string]time.Time{}
	for dir := workspace; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		for name := range lockFiles {
			found[filepath.Join(dir, name)] = time.Time{}
		}
	}
	foreign := []string{"node_modules", "vendor", "target", "testdata"}
	dirs := []string{"."}
	for i := 0; i < min(len(dirs), maxDirs); i++ {
		entries, _ := os.ReadDir(filepath.Join(workspace, dirs[i]))
		for _, entry := range entries {
			name, path := entry.Name(), filepath.Join(dirs[i], entry.Name())
			if lockFiles[name] != nil {
				found[filepath.Join(workspace, path)] = time.Time{}
			}
			isProjects := name[0] != '.' && !slices.Contains(foreign, name)
			if entry.IsDir() && isProjects && strings.Count(path, "/") < maxDepth {
				dirs = append(dirs, path)
			}
		}
	}
	return found
}

// linker makes links in a cache, and keeps the first error.
type linker struct {
	root      *os.Root
	user      user
	err       error
	mavenDone bool
}

// link makes name, in the directory own of the cache, lead to name in the user's directory.
func (l *linker) link(own, users, name string) {
	if !filepath.IsLocal(name) || !filepath.IsAbs(users) {
		return
	}
	path, target := filepath.Join(own, name), filepath.Join(users, name)
	if !exists(target) {
		// A tool would try to download the file again through the link.
		if old, _ := l.root.Readlink(path); old == target {
			l.note(l.root.Remove(path))
		}
		return
	}
	err := l.root.Symlink(target, path)
	if errors.Is(err, fs.ErrNotExist) {
		l.note(l.root.MkdirAll(filepath.Dir(path), 0o700))
		err = l.root.Symlink(target, path)
	}
	l.note(err)
}

// copyNewer is link for a file that its tool rewrites in place, such as an index.
func (l *linker) copyNewer(own, users, name string) {
	source, err := os.OpenRoot(users) // A link there must not get a hidden file copied.
	if err != nil {
		return
	}
	defer source.Close()
	theirs, err := source.Stat(name)
	if err != nil || !theirs.Mode().IsRegular() {
		return
	}
	path := filepath.Join(own, name)
	if ours, err := l.root.Lstat(path); err == nil && !ours.ModTime().Before(theirs.ModTime()) {
		return
	}
	data, err := source.ReadFile(name)
	if err != nil {
		return
	}
	temporary := path + "." + rand.Text()
	l.note(l.root.MkdirAll(filepath.Dir(path), 0o700))
	l.note(l.root.WriteFile(temporary, data, 0o600))
	l.note(l.root.Rename(temporary, path))
}

// linkMatches links each name in the user's directory that a pattern matches.
func (l *linker) linkMatches(own, users string, patterns ...string) {
	for _, pattern := range patterns {
		for _, name := range glob(users, pattern) {
			l.link(own, users, name)
		}
	}
}

func (l *linker) note(err error) {
	if l.err == nil && !errors.Is(err, fs.ErrExist) {
		l.err = err
	}
}

func glob(dir, pattern string) []string {
	names, _ := fs.Glob(os.DirFS(dir), pattern) // The patterns are well formed.
	return names
}
