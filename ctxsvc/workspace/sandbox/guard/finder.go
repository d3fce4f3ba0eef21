package guard

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/gitdir"
)

const (
	// maxDirs bounds a search, which is made twice for each command. Repositories further
	// down are still found if another tracks them, which is when git enters them unasked.
	maxDirs = 1000
	// clockTick is the most by which a file system's times may be coarse.
	clockTick = 2 * time.Second
)

// finder looks for repositories and installs. It reads again only what has changed.
type finder struct {
	listings map[string]listing
	indexes  map[string]index
}

type listing struct {
	version             version
	subdirs             []string
	installs            []install
	hasDotGit, isGitDir bool
}

type index struct {
	version  version
	gitlinks []string
}

// version tells one state of a file from another. No program can set the time in it.
type version struct {
	inode   uint64
	changed int64
	settled bool // settled says whether a further change would show in the time.
}

func versionOf(path string) (v version, ok bool) {
	var stat unix.Stat_t
	if unix.Lstat(path, &stat) != nil {
		return version{}, false
	}
	changed := stat.Ctim.Nano()
	return version{stat.Ino, changed, time.Since(time.Unix(0, changed)) > clockTick}, true
}

// search visits the directories beneath roots that enter accepts, the nearest first.
// It reports whether it reached them all.
func (f *finder) search(roots []string, enter func(string) bool, visit func(string, listing)) (complete bool) {
	listings := make(map[string]listing, len(f.listings))
	queue := slices.Clone(roots)
	for ; len(queue) > 0 && len(listings) < maxDirs; queue = queue[1:] {
		dir := queue[0]
		if _, seen := listings[dir]; seen {
			continue
		}
		l := f.listings[dir]
		if now, _ := versionOf(dir); now != l.version || !now.settled {
			l = list(dir, enter)
			l.version = now
		}
		listings[dir] = l
		visit(dir, l)
		queue = append(queue, l.subdirs...)
	}
	f.listings = listings
	return len(queue) == 0
}

func list(dir string, enter func(string) bool) (l listing) {
	entries, err := os.ReadDir(dir)
	l.hasDotGit = err != nil // git needs no listing to find it.
	var hasHead, hasRefs bool
	for _, entry := range entries {
		if found, ok := installIn(dir, entry); ok && !slices.ContainsFunc(l.installs, found.hasRootOf) {
			l.installs = append(l.installs, found)
		}
		switch name := entry.Name(); name {
		case ".git":
			l.hasDotGit = true
		case "HEAD":
			hasHead = true
		// These hold thousands of directories that nobody works in.
		case "node_modules", "site-packages", "__pycache__":
		default:
			hasRefs = hasRefs || name == "refs" || name == "commondir"
			if entry.IsDir() && enter(filepath.Join(dir, name)) {
				l.subdirs = append(l.subdirs, filepath.Join(dir, name))
			}
		}
	}
	l.isGitDir = hasHead && hasRefs
	return l
}

func (f *finder) gitlinks(path string, hashBytes int) []string {
	now, ok := versionOf(path)
	if !ok {
		return nil
	}
	if f.indexes == nil {
		f.indexes = map[string]index{}
	}
	if now != f.indexes[path].version || !now.settled {
		f.indexes[path] = index{now, gitdir.Gitlinks(path, hashBytes)}
	}
	return f.indexes[path].gitlinks
}
