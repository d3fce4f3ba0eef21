package source

import (
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal/gitignore"
	"github.com/dsh-go/dsh/internal/text"
)

// ignores returns the rules that hold in the package's own folder.
func (p *Package) ignores() *gitignore.Scope {
	if p.Files != nil { // As for npm, the list overrules every ignore file but those of subfolders.
		return ignoresFrom(p.Dir, false)
	}
	top := projectRoot(p.Dir)
	scope := ignoresFrom(top, true)
	for name := range strings.FieldsFuncSeq(p.Dir[len(top):], func(r rune) bool { return r == '/' }) {
		if scope.Ignores(name, true) { // The package is then no part of that project.
			return ignoresFrom(p.Dir, true)
		}
		scope = enter(scope, name)
	}
	return scope
}

// projectRoot returns the repository that holds a folder, or else the npm workspace, or else the folder.
func projectRoot(dir string) string {
	root := dir
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		if above, err := ReadPackage(dir); err == nil && above.Workspaces != nil {
			root = dir
		}
	}
	return root
}

// ignoresFrom reads a folder as a repository that tracks nothing and has no config, so that only
// ignore files count. A folder's .npmignore takes the place of its .gitignore.
func ignoresFrom(top string, readsTop bool) *gitignore.Scope {
	read := func(name string) (string, bool) {
		if path.Base(name) != ".gitignore" {
			return "", name == "/.git/HEAD"
		}
		rules, err := text.ReadFile(filepath.Join(top, path.Dir(name), ".npmignore"))
		if err != nil {
			rules, err = text.ReadFile(filepath.Join(top, name))
		}
		return inGitsWords(string(rules)), err == nil
	}
	return gitignore.Top(gitignore.System{Read: read}, func(string) (exists, regular bool) { return true, readsTop })
}

// enter returns the rules of a subfolder, which hold on in a repository of its own.
func enter(scope *gitignore.Scope, name string) *gitignore.Scope {
	return scope.Enter(name, false, func(entry string) (exists, regular bool) { return entry != ".git", true })
}
