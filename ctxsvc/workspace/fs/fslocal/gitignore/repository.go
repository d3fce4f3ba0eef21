package gitignore

import (
	"cmp"
	"crypto/sha1"
	"crypto/sha256"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/gitdir"
)

// repository is a working tree, which may be a linked one or a submodule.
type repository struct {
	gitDir, commonDir string
	branch            string
	excludesFile      string
	ignoreCase        bool
	tracked           func() []string // The paths are sorted, and read only once a rule has matched.
}

// open returns nil unless top has a valid .git, which is a directory or a file that names one.
func (s System) open(top string) *repository {
	r := &repository{gitDir: filepath.Join(top, ".git")}
	if link, ok := s.Read(r.gitDir); ok {
		r.gitDir = from(top, strings.TrimPrefix(strings.TrimRight(link, "\r\n"), "gitdir: "))
	}
	head, ok := s.Read(filepath.Join(r.gitDir, "HEAD"))
	if !ok {
		return nil
	}
	if branch, ok := strings.CutPrefix(strings.TrimSpace(head), "ref: refs/heads/"); ok {
		r.branch = branch
	}
	common, _ := s.Read(filepath.Join(r.gitDir, "commondir"))
	r.commonDir = from(r.gitDir, strings.TrimRight(common, "\r\n"))

	config := s.readConfig(r)
	r.ignoreCase = config.isTrue("core.ignorecase")
	r.excludesFile = s.userFile("ignore")
	if path, set := config.values["core.excludesfile"]; set {
		r.excludesFile = from(top, s.expandHome(path))
	}
	hashSize := sha1.Size
	if config.values["extensions.objectformat"] == "sha256" {
		hashSize = sha256.Size
	}
	r.tracked = sync.OnceValue(func() []string {
		var paths []string
		for _, entry := range gitdir.ReadIndex(s.Read, filepath.Join(r.gitDir, "index"), hashSize) {
			paths = append(paths, r.fold(entry.Path))
		}
		slices.Sort(paths)
		return paths
	})
	return r
}

func (r *repository) fold(path string) string {
	if r.ignoreCase {
		return strings.ToLower(path)
	}
	return path
}

// tracks reports whether the index has a path, as it does that of a submodule, or one beneath it.
func (r *repository) tracks(path string, isDir bool) bool {
	paths, path := r.tracked(), r.fold(path)
	if _, found := slices.BinarySearch(paths, path); found || !isDir {
		return found
	}
	next, _ := slices.BinarySearch(paths, path+"/")
	return next < len(paths) && strings.HasPrefix(paths[next], path+"/")
}

func (s System) userFile(name string) string {
	return filepath.Join(cmp.Or(s.Env["XDG_CONFIG_HOME"], s.Env["HOME"]+"/.config"), "git", name)
}

// expandHome leaves a path as it is if there is no home.
func (s System) expandHome(path string) string {
	expanded, err := fs.ExpandHome(s.Env["HOME"], path)
	if err != nil {
		return path
	}
	return expanded
}

func from(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
