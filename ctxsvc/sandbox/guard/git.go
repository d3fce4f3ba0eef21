package guard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/sandbox/gitdir"
)

// maxIncludeDepth is git's own limit.
const maxIncludeDepth = 10

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// shapesRepository reports whether writing a path would add to a repository's hooks or
// config, or make a repository of a directory that has some.
func shapesRepository(path string) bool {
	dir, name := filepath.Split(strings.ToLower(path)) // some file systems ignore case
	if name == ".git" {
		return true
	}
	if _, inside, ok := strings.Cut(dir, "/.git/"); ok && strings.Contains("/"+inside, "/hooks/") {
		return true
	}
	beside := func(name string) bool { return exists(filepath.Join(filepath.Dir(path), name)) }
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
	// A repository above the projects that commands cannot write, such as one in /tmp, is not theirs.
	if dir == "" || !exists(dir) || !sandbox.Within(top, s.policy.Projects...) && !sandbox.Within(dir, s.policy.Projects...) {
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
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return gitdir.From(s.options.UserHome, rest)
	}
	return gitdir.From(dir, path)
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
		dir = filepath.Dir(dir) // husky's hooks only call the scripts above them
	}
	if dir == gitDir+"/hooks" && s.policy.CanWrite(dir) {
		if s.check(dir, gitDir, func(string, file, file) {}).mode.IsDir() { // git init makes it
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
		isInclude := entry.Name == "path" && (entry.Section == "include" || entry.Section == "includeif")
		if isInclude && depth < maxIncludeDepth {
			entries = append(entries, s.config(s.expand(filepath.Dir(path), entry.Value), gitDir, depth+1)...)
		}
	}
	return entries
}

// inProjects reports whether a path leads to somewhere that is surveyed.
func (s *survey) inProjects(path string) bool {
	return path != "" && sandbox.Within(s.follow(path), s.policy.Projects...)
}

// undoRedirection lets a .git or commondir file be made or changed as git itself does,
// which is to name a git directory that is surveyed too.
func (s *survey) undoRedirection(path string, old, now file) {
	to := gitdir.Pointer(path)
	isUsual := filepath.Base(path) == ".git" || s.follow(to) == filepath.Join(path, "../../..")
	if !now.mode.IsRegular() || !isUsual || !s.inProjects(to) {
		s.undo(path, old, now)
	}
}

// undoExec keeps a stopped rebase from running a command when the user continues it.
func (s *survey) undoExec(path string, old, now file) {
	var kept strings.Builder
	for line := range strings.Lines(now.content) {
		words := strings.Fields(line)
		isExec := len(words) > 0 && (words[0] == "exec" || words[0] == "x")
		if !isExec || slices.Contains(slices.Collect(strings.Lines(old.content)), line) {
			kept.WriteString(line)
		}
	}
	// A rebase that is still running may use its own exec lines.
	if kept.Len() < len(now.content) && s.thorough {
		s.replace(path, now.with(kept.String()), "removed the exec lines from "+path)
	}
}

// undoEntries takes the entries that run code out of a changed config file, and leaves the rest.
func (s *survey) undoEntries(path, gitDir string, old, now file) {
	entries, err := gitdir.ParseConfig(now.content)
	if err != nil || !now.whole || !now.mode.IsRegular() {
		s.undo(path, old, now)
		return
	}
	previous, _ := gitdir.ParseConfig(old.content)
	var kept strings.Builder
	var keys []string
	at := 0
	for _, entry := range entries {
		if !s.isRisky(entry, gitDir) || contains(previous, entry) || !old.exists && s.isCopied(entry) {
			continue
		}
		keys = append(keys, entry.Key())
		kept.WriteString(strings.TrimRight(now.content[at:entry.Start], " \t"))
		at = entry.End
		displaced := slices.IndexFunc(previous, func(e gitdir.Entry) bool { return e.Key() == entry.Key() && !contains(entries, e) })
		if displaced >= 0 {
			e := previous[displaced]
			kept.WriteString("\t" + strings.TrimSuffix(old.content[e.Start:e.End], "\n") + "\n")
			previous = slices.Delete(previous, displaced, displaced+1)
		} else if !strings.HasSuffix(kept.String(), "\n") {
			kept.WriteString("\n")
		}
	}
	if keys != nil {
		kept.WriteString(now.content[at:])
		s.replace(path, now.with(kept.String()), "undid "+strings.Join(keys, ", ")+" in "+path)
	}
}

func (s *survey) isRisky(entry gitdir.Entry, gitDir string) bool {
	if entry.Key() == "core.worktree" { // the user's next checkout would write there
		return gitDir == "" || !s.inProjects(gitdir.From(gitDir, entry.Value))
	}
	return entry.RunsCode()
}

func contains(entries []gitdir.Entry, entry gitdir.Entry) bool {
	return slices.ContainsFunc(entries, func(e gitdir.Entry) bool { return e.Key() == entry.Key() && e.Value == entry.Value })
}

// isCopied reports whether an entry of a new config is one that the user has elsewhere, as
// in a repository that was moved. A relative path in it would now lead to other files.
func (s *survey) isCopied(entry gitdir.Entry) bool {
	if entry.Name == "worktree" || strings.Contains(entry.Value, "/") && entry.Name != "hookspath" && entry.Name != "path" {
		return false
	}
	for path, f := range s.before.files {
		if filepath.Base(path) == "config" {
			if entries, _ := gitdir.ParseConfig(f.content); contains(entries, entry) {
				return true
			}
		}
	}
	return false
}
