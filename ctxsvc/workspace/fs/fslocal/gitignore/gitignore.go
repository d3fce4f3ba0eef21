// Package gitignore tells which files git ignores. It only reads git's files: to run git would
// also run whatever a repository's config names.
package gitignore

import (
	"path/filepath"
	"slices"
	"strings"
)

// System is where the files of git are found.
type System struct {
	Env map[string]string
	// Read returns a regular file's bytes. As for git, one that cannot be read says nothing.
	Read func(path string) (content string, ok bool)
}

// Scope is what git ignores in one directory. It is safe to share.
type Scope struct {
	system  System
	dir     string
	repo    *repository // It is nil outside a repository.
	names   []string    // They are the path from the top of the repository.
	rules   []rule      // The last rule that matches decides.
	ignored bool        // An ignored directory has only its tracked files left.
	opened  bool        // It is ignored but was asked for, so nothing in it is left out.
}

type rule struct {
	pattern                 pattern
	depth                   int // It is the depth of the rule's directory.
	anchored, dirs, negated bool
}

// Holds reports whether a directory has an entry, and whether that is a regular file.
type Holds func(name string) (exists, regular bool)

// Top returns the scope of the file system's root.
func Top(system System, holds Holds) *Scope {
	top := &Scope{system: system, dir: "/"}
	top.load(holds)
	return top
}

// Enter returns the scope of a subdirectory. If the user named one that is ignored, all that it
// holds is wanted, down to any repository inside it.
func (s *Scope) Enter(name string, named bool, holds Holds) *Scope {
	child := *s
	child.dir = filepath.Join(s.dir, name)
	child.names = append(slices.Clip(s.names), name)
	child.ignored = s.excludes(child.names, true)
	child.opened = s.opened || named && s.Ignores(name, true)
	child.load(holds)
	return &child
}

func (s *Scope) load(holds Holds) {
	if exists, _ := holds(".git"); exists {
		if repo := s.system.open(s.dir); repo != nil {
			*s = Scope{system: s.system, dir: s.dir, repo: repo}
			s.addRules(repo.excludesFile)
			s.addRules(filepath.Join(repo.commonDir, "info", "exclude"))
		}
	}
	if s.repo == nil || s.ignored {
		return
	}
	if _, regular := holds(".gitignore"); regular { // Git follows no link here.
		s.addRules(filepath.Join(s.dir, ".gitignore"))
	}
}

// Ignores reports whether an entry is excluded, and neither is nor holds a tracked file.
func (s *Scope) Ignores(name string, isDir bool) bool {
	if s.repo == nil || s.opened {
		return false
	}
	names := append(append(make([]string, 0, 16), s.names...), name) // So few stay on the stack.
	return s.excludes(names, isDir) && !s.repo.tracks(strings.Join(names, "/"), isDir)
}

func (s *Scope) excludes(names []string, isDir bool) bool {
	if s.ignored {
		return true
	}
	for _, r := range slices.Backward(s.rules) {
		subject := names[len(names)-1:]
		if r.anchored {
			subject = names[r.depth:]
		}
		if (isDir || !r.dirs) && r.pattern.matches(subject) {
			return !r.negated
		}
	}
	return false
}

func (s *Scope) addRules(path string) {
	const maxBytes = 1 << 20 // No real file comes near it, and the rules take forty times as much memory.
	content, _ := s.system.Read(path)
	if len(content) > maxBytes {
		return
	}
	s.rules = slices.Clip(s.rules)
	for line := range strings.SplitSeq(strings.TrimPrefix(content, "\uFEFF"), "\n") {
		line = trimSpaces(strings.TrimSuffix(line, "\r"))
		if line == "" || line[0] == '#' {
			continue
		}
		r := rule{depth: len(s.names)}
		line, r.negated = strings.CutPrefix(line, "!")
		line, r.dirs = strings.CutSuffix(line, "/")
		r.anchored = strings.Contains(line, "/")
		var ok bool
		if r.pattern, ok = compile(strings.TrimPrefix(line, "/"), s.repo.ignoreCase); ok {
			s.rules = append(s.rules, r)
		}
	}
}

// trimSpaces removes the final spaces that are not escaped.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`))
	if backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}
