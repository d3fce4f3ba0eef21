package local

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/fs"
	"github.com/dsh-go/dsh/internal/text"
)

// ignores are the rules that hold in a directory. As in ripgrep, there are four
// kinds of file: the later kind wins, then the deeper file, then the later line.
type ignores struct {
	inRepository bool
	rules        [4][]rule
}

const gitKinds = 2 // the first kinds hold only within their own repository

type rule struct {
	base                    string // the directory that it is for, with a final slash
	glob                    string
	anchored, dirs, negated bool
}

// hide reports whether a search passes over an entry. A rule can bring back a dot file.
func (in *ignores) hide(e entry) bool {
	for kind := len(in.rules) - 1; kind >= 0; kind-- {
		for _, r := range slices.Backward(in.rules[kind]) {
			subject := e.name
			if r.anchored {
				subject = e.path[len(r.base):]
			}
			if (e.isDir || !r.dirs) && matchGlob(r.glob, subject) {
				return !r.negated
			}
		}
	}
	return e.name[0] == '.'
}

// ignoresAbove gathers the rules of a directory's ancestors.
func (r reader) ignoresAbove(dir string) *ignores {
	parent := filepath.Dir(dir)
	if parent == dir {
		return new(ignores)
	}
	return r.ignoresOf(withSlash(parent), r.ignoresAbove(parent), func(name string) bool {
		_, err := new(files).Stat(filepath.Join(parent, name))
		return err == nil
	})
}

// ignoresOf adds a directory's own rules to those that it inherits.
func (r reader) ignoresOf(base string, inherited *ignores, holds func(name string) bool) *ignores {
	own := *inherited
	if holds(".git") {
		own.inRepository = true
		clear(own.rules[:gitKinds])
	}
	for kind, name := range []string{".git/info/exclude", ".gitignore", ".ignore", ".rgignore"} {
		if first, _, _ := strings.Cut(name, "/"); !holds(first) || kind < gitKinds && !own.inRepository {
			continue
		}
		// As for git, a file that cannot be read has no rules.
		content, _ := fs.ReadUnasked(new(files), r.policy, base+name, text.MaxFileBytes)
		own.rules[kind] = slices.Concat(own.rules[kind], parseRules(base, content))
	}
	return &own
}

func parseRules(base, content string) (rules []rule) {
	for line := range strings.SplitSeq(content, "\n") {
		if !strings.HasSuffix(line, `\ `) {
			line = strings.TrimRight(line, " \t")
		}
		if line == "" || line[0] == '#' || checkGlob(line) != nil {
			continue
		}
		r := rule{base: base}
		line, r.negated = strings.CutPrefix(line, "!")
		line, r.dirs = strings.CutSuffix(line, "/")
		if strings.HasSuffix(line, "/**") {
			line += "/*" // what is inside, and not the directory itself
		}
		r.anchored, r.glob = strings.Contains(line, "/"), strings.TrimPrefix(line, "/")
		rules = append(rules, r)
	}
	return rules
}
