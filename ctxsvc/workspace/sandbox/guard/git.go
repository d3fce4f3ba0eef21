package guard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/gitdir"
)

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// shapesRepository reports whether writing a path would add to a repository's hooks or
// config, or make a repository of a directory that has some.
func shapesRepository(path string) bool {
	dir, name := filepath.Split(strings.ToLower(path)) // Some file systems ignore case.
	if name == ".git" {
		return true
	}
	if _, inside, ok := strings.Cut(dir, "/.git/"); ok && strings.Contains("/"+inside, "/hooks/") {
		return true
	}
	beside := func(name string) bool { return exists(filepath.Join(filepath.Dir(path), name)) }
	if filepath.Base(dir) == "hooks" && beside("../HEAD") {
		return true
	}
	switch name {
	case "config", "config.worktree", "commondir", "git-rebase-todo":
		return strings.Contains(dir, "/.git/") || beside("HEAD")
	case "head":
		return !beside("HEAD") && (beside("config") || beside("commondir") || beside("hooks"))
	}
	return false
}

// workTree surveys the repository whose .git lies in top, if there is one.
func (s *survey) workTree(top string) {
	dotGit := filepath.Join(top, ".git")
	if !s.firstVisit("top", top) || !exists(dotGit) || s.follow(top) != top {
		return
	}
	s.record.tops = append(s.record.tops, top)
	dir := s.follow(dotGit)
	if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
		s.check(dir, top, s.undoRedirection)
		dir = s.pointer(dotGit)
	}
	// A repository above the projects that is not theirs, such as one of the whole home, is left out.
	isOurs := sandbox.Within(top, s.policy.Projects...) || sandbox.Within(dir, s.policy.Projects...)
	if !isOurs || !exists(dir) {
		return
	}
	hashBytes := 20
	for _, entry := range slices.Concat(s.global, s.gitDir(dir)) {
		if entry.Section == "remote" && (entry.Name == "url" || entry.Name == "pushurl") {
			s.localRemote(top, entry.Value)
		}
		switch entry.Key() {
		case "core.hookspath":
			s.hooks(s.expand(top, entry.Value), dir)
		case "core.fsmonitor":
			if strings.Contains(entry.Value, "/") {
				s.tree(s.expand(top, entry.Value), dir)
			}
		case "extensions.objectformat":
			if entry.Value == "sha256" {
				hashBytes = 32
			}
		}
	}
	for _, name := range s.finder.gitlinks(filepath.Join(dir, "index"), hashBytes) {
		if nested := filepath.Join(top, name); sandbox.Within(nested, s.policy.Projects...) {
			s.workTree(nested)
		}
	}
}

// localRemote surveys a remote that commands can write, since a push runs its hooks.
func (s *survey) localRemote(top, address string) {
	path := s.expand(top, strings.TrimPrefix(address, "file://"))
	for _, suffix := range []string{"", ".git", "/.git"} {
		if exists(path + suffix + "/HEAD") {
			if dir := s.follow(path + suffix); s.policy.CanWrite(dir) {
				s.gitDir(dir)
			}
		}
	}
}

func (s *survey) pointer(path string) string {
	if to := gitdir.Pointer(path); to != "" {
		return s.follow(to)
	}
	return ""
}

func (s *survey) expand(dir, path string) string {
	return gitdir.Expand(s.options.UserHome, dir, path)
}

// gitDir surveys a git directory with its worktrees' and submodules', and returns its config.
func (s *survey) gitDir(dir string) []gitdir.Entry {
	if !s.firstVisit("git", dir) || s.follow(dir) != dir {
		return s.configs[dir]
	}
	s.record.gitDirs = append(s.record.gitDirs, dir)
	var entries []gitdir.Entry
	s.check(s.follow(dir+"/commondir"), "", s.undoRedirection)
	if common := s.pointer(dir + "/commondir"); common != "" {
		entries = s.gitDir(common)
	}
	entries = slices.Concat(entries, s.config(dir+"/config", dir, 0), s.config(dir+"/config.worktree", dir, 0))
	s.configs[dir] = entries
	s.hooks(dir+"/hooks", dir)
	s.check(s.follow(dir+"/rebase-merge/git-rebase-todo"), "", s.undoExec)
	s.nested(dir + "/worktrees")
	s.nested(dir + "/modules")
	return entries
}

// nested surveys the git directories beneath dir. A submodule's name may have slashes.
func (s *survey) nested(dir string) {
	if dir = s.follow(dir); !s.policy.CanWrite(dir) || !s.firstVisit("nested", dir) {
		return
	}
	for _, entry := range s.entries(dir) {
		if path := s.follow(filepath.Join(dir, entry.Name())); exists(path + "/HEAD") {
			s.gitDir(path)
		} else if entry.IsDir() {
			s.nested(path)
		}
	}
}

func (s *survey) hooks(path, gitDir string) {
	dir := s.follow(path)
	if filepath.Base(dir) == "_" && filepath.Base(filepath.Dir(dir)) == ".husky" {
		dir = filepath.Dir(dir) // husky's hooks only call the scripts above them.
	}
	if dir == gitDir+"/hooks" && s.policy.CanWrite(dir) {
		if s.check(dir, gitDir, func(string, file, file) {}).mode.IsDir() { // git init makes it.
			s.tree(dir, gitDir)
		}
		return
	}
	if !s.policy.CanWrite(dir) {
		return
	}
	// Any directory of the project can be named, so the files in it that are no hooks stay free.
	for _, name := range gitdir.HookNames() {
		s.tree(filepath.Join(dir, name), gitDir)
		if filepath.Base(dir) == ".husky" {
			s.tree(filepath.Join(dir, "_", name), gitDir)
		}
	}
	if filepath.Base(dir) == ".husky" {
		s.tree(filepath.Join(dir, "_", "h"), gitDir)
		s.tree(filepath.Join(dir, "_", "husky.sh"), gitDir)
	}
}

// config surveys a config file with those that it includes, and returns their entries.
func (s *survey) config(path, gitDir string, depth int) []gitdir.Entry {
	target := s.follow(path)
	s.check(target, "", func(path string, old, now file) { s.undoEntries(path, gitDir, old, now) })
	entries := gitdir.ReadConfig(target)
	for _, entry := range slices.Clone(entries) {
		if entry.IsInclude() && depth < gitdir.MaxIncludeDepth {
			entries = append(entries, s.config(s.expand(filepath.Dir(path), entry.Value), gitDir, depth+1)...)
		}
	}
	return entries
}
