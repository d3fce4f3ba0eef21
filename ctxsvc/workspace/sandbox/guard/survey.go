package guard

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/gitdir"
	"github.com/dsh-go/dsh/internal/pathcache"
)

// record is the guarded files at one time.
type record struct {
	taken    time.Time
	files    map[string]file
	startup  []string // startup lists the user's files that a command can change or redirect.
	tops     []string // tops lists the working trees.
	gitDirs  []string
	complete bool // complete says whether every directory was searched.
	seals    []seal
}

// seal is a path that a back end may keep read-only, for as long as it is the same file.
type seal struct {
	path  string
	inode uint64
}

// survey goes where git and the user's shell would, and records what it finds. Given an
// earlier record it mends each file before it reads it, so it follows no planted link.
type survey struct {
	*area
	options Options
	before  *record // If before is nil, the survey changes nothing.
	record  *record

	links    map[string]string
	visited  map[string]bool
	global   []gitdir.Entry
	configs  map[string][]gitdir.Entry // configs is keyed by git directory.
	thorough bool
	// adopting says whether the files at hand are older than the earlier record, which missed them.
	adopting bool
	places   []string // places lists every path that is guarded, whether or not it exists.
	undone   []string
	keepDir  string
}

func (g *Guard) newSurvey(a *area, before *record) *survey {
	return &survey{
		area: a, options: g.options, before: before, record: &record{taken: time.Now(), files: map[string]file{}},
		links: map[string]string{}, visited: map[string]bool{}, configs: map[string][]gitdir.Entry{},
	}
}

// runAbove surveys the user's own files, and the repositories that hold dirs or a project.
func (s *survey) runAbove(dirs ...string) {
	for _, path := range s.options.GitConfigs {
		s.global = append(s.global, s.config(path, "", 0)...)
	}
	s.record.startup = s.exposedStartup()
	for _, path := range s.record.startup {
		s.seal(s.tree(path, "/"))
	}
	for _, dir := range slices.Concat(s.policy.Projects, dirs) {
		for ; dir != "/"; dir = filepath.Dir(dir) {
			s.workTree(dir)
		}
	}
}

// exposedStartup lists the start-up files whose way passes through a writable directory.
// No command can add to them, so a review takes the list from its record.
func (s *survey) exposedStartup() (exposed []string) {
	if s.before != nil {
		return s.before.startup
	}
	paths := pathcache.New()
	for _, path := range s.options.Startup(s.policy) {
		isExposed := false
		sandbox.Follow(path, func(step string) string {
			isExposed = isExposed || sandbox.Within(step, s.policy.Writable...)
			return paths.Readlink(step)
		})
		if isExposed {
			exposed = append(exposed, path)
		}
	}
	return exposed
}

func (s *survey) run(thorough bool) {
	s.thorough = thorough
	s.runAbove()
	for _, dir := range s.record.gitDirs {
		// Other repositories stay unsealed, so that commands can delete them.
		if dir == filepath.Join(s.policy.Workspace, ".git") || slices.Contains(s.policy.Projects, dir) {
			s.seal(filepath.Join(dir, "hooks"))
		}
	}
	if s.before != nil {
		for _, top := range s.before.tops {
			s.workTree(top)
		}
		for _, dir := range s.before.gitDirs {
			s.gitDir(dir)
		}
	}
	if !thorough {
		return
	}
	roots := s.searchRoots(s.record.gitDirs)
	s.record.complete = s.finder.search(roots, s.policy.CanWrite, func(dir string, l listing) {
		if l.hasDotGit {
			s.adopting = s.wasMissed(filepath.Join(dir, ".git"))
			s.workTree(dir)
		}
		if l.isGitDir {
			s.adopting = s.wasMissed(dir)
			s.gitDir(dir)
		}
		s.adopting = false
	})
}

// wasMissed reports whether a repository is an old one that the earlier search did not reach.
func (s *survey) wasMissed(dir string) bool {
	if s.before == nil || s.before.complete {
		return false
	}
	return !slices.ContainsFunc([]string{dir, dir + "/config", dir + "/hooks"}, func(path string) bool {
		v, ok := versionOf(path)
		return !ok || v.changed > s.before.taken.Add(-clockTick).UnixNano()
	})
}

func (s *survey) seal(path string) {
	if f, ok := s.record.files[path]; ok && (f.mode.IsDir() || f.mode.IsRegular()) {
		v, _ := versionOf(path)
		s.record.seals = append(s.record.seals, seal{path, v.inode})
	}
}

func (s *survey) firstVisit(kind, path string) bool {
	seen := s.visited[kind+" "+path]
	s.visited[kind+" "+path] = true
	return !seen
}

// follow returns where a path leads, and guards the links on the way.
func (s *survey) follow(path string) string {
	target, _ := sandbox.Follow(path, func(step string) string {
		to, known := s.links[step]
		if known {
			return to
		}
		to, _ = os.Readlink(step)
		var old file
		if s.before != nil {
			old = s.before.files[step]
		}
		wasLink := old.mode.Type() == fs.ModeSymlink
		if wasLink && !exists(step) && exists(filepath.Dir(step)) {
			s.replace(step, old, "restored "+step)
		}
		if to != "" || wasLink {
			s.check(step, "", s.undo)
			to, _ = os.Readlink(step)
		}
		s.links[step] = to
		return to
	})
	return target
}

// tree guards a file, or a directory with all that it holds. What goes missing from it is
// put back for as long as owner exists.
func (s *survey) tree(path, owner string) (target string) {
	target = s.follow(path)
	// A directory that holds a writable root is one that the user has opened.
	opened := slices.ContainsFunc(s.policy.Writable, func(root string) bool { return sandbox.Within(root, target) })
	if opened || !s.policy.CanWrite(target) || !s.firstVisit("tree", target) {
		return target
	}
	if s.check(target, owner, s.undo).mode.IsDir() {
		for _, name := range s.names(target) {
			isSample := owner != "/" && strings.HasSuffix(name, ".sample")
			if !isSample && name != ".git" && !strings.HasPrefix(name, asidePrefix) {
				s.tree(filepath.Join(target, name), owner)
			}
		}
	}
	return target
}

// names lists what a directory holds, and the links that it held, whose targets are still guarded.
func (s *survey) names(dir string) (names []string) {
	for _, entry := range s.entries(dir) {
		names = append(names, entry.Name())
	}
	if s.before != nil {
		for path, f := range s.before.files {
			if f.mode.Type() == fs.ModeSymlink && filepath.Dir(path) == dir {
				names = append(names, filepath.Base(path))
			}
		}
	}
	return names
}

// entries lists a directory, even one that a command has made unreadable to hide a hook in it.
func (s *survey) entries(dir string) []fs.DirEntry {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrPermission) && s.before != nil && s.unlock(dir) == nil {
		entries, _ = os.ReadDir(dir)
	}
	return entries
}

// check records the file at a canonical path. If it has changed, mend is called first.
func (s *survey) check(path, owner string, mend func(path string, old, now file)) file {
	if known, ok := s.record.files[path]; ok {
		return known
	}
	if !s.policy.CanWrite(path) {
		return file{}
	}
	s.places = append(s.places, path)
	now := load(path)
	if s.before != nil && now.exists && !s.adopting {
		if old := s.before.files[path]; !old.equal(now) && !s.isSealed(path) {
			mend(path, old, now)
			now = load(path)
		}
	}
	if now.exists {
		now.owner = owner
		s.record.files[path] = now
	}
	return now
}

// isSealed reports whether no command can have changed a path.
func (s *survey) isSealed(path string) bool {
	return s.sealed && slices.ContainsFunc(s.seals, func(seal seal) bool {
		if !sandbox.Within(path, seal.path) {
			return false
		}
		now, _ := versionOf(seal.path)
		return now.inode == seal.inode
	})
}
