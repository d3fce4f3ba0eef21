package guard

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/hardlinks"
)

// install is a directory that a tool may have filled with hard links to files outside the project.
type install struct {
	root  string
	marks []string // marks are patterns, relative to root, for what changes when the tool adds to it.
}

// installIn says what an entry of a directory is the sign of.
func installIn(dir string, entry os.DirEntry) (_ install, ok bool) {
	switch name := entry.Name(); {
	case name == "node_modules" && entry.IsDir():
		return install{filepath.Join(dir, name), []string{".", "@*", ".pnpm", ".bun", ".modules.yaml"}}, true
	case name == "pyvenv.cfg", name == "conda-meta":
		return install{dir, []string{name, "lib/*/site-packages"}}, true
	case strings.HasSuffix(name, ".dist-info"): // Python's packages can be put in any directory.
		return install{dir, []string{"*.dist-info"}}, true
	}
	return install{}, false
}

func (i install) hasRootOf(other install) bool { return i.root == other.root }

// objectsOf marks one loose object too. Like each pack, it changes when the repository is cloned.
func objectsOf(gitDir string) install {
	objects := install{filepath.Join(gitDir, "objects"), []string{"info", "pack/*.pack"}}
	dirs, _ := os.ReadDir(objects.root)
	for _, dir := range dirs {
		if loose, _ := os.ReadDir(filepath.Join(objects.root, dir.Name())); len(dir.Name()) == 2 && len(loose) > 0 {
			objects.marks = append(objects.marks, dir.Name()+"/"+loose[0].Name())
			break
		}
	}
	return objects
}

// stamp is empty while a further change might not show in it.
func (i install) stamp() string {
	var stamp strings.Builder
	for _, mark := range i.marks {
		names, _ := fs.Glob(os.DirFS(i.root), mark) // A bad pattern matches nothing.
		for _, name := range names {
			v, ok := versionOf(filepath.Join(i.root, name))
			if ok && !v.settled {
				return ""
			}
			fmt.Fprintln(&stamp, v.inode, v.changed)
		}
	}
	return stamp.String()
}

// unshare breaks the hard links in an area's installs, and returns those in which some remain.
func (g *Guard) unshare(a *area) (stillShared []string) {
	var installs []install
	for _, l := range a.finder.listings {
		installs = append(installs, l.installs...)
	}
	for _, dir := range a.record.gitDirs {
		installs = append(installs, objectsOf(dir))
	}
	breaker := &hardlinks.Breaker{Projects: a.policy.Projects}
	for _, i := range installs {
		if !a.policy.CanWrite(i.root) {
			continue
		}
		if err := g.unshareOnce(i, breaker); err != nil {
			g.options.Logger.Warn("commands cannot write a directory that has hard links to files elsewhere, "+
				"nor under Landlock add names to those above it: install its files as copies",
				"path", i.root, "error", err)
			stillShared = append(stillShared, i.root)
		}
	}
	return stillShared
}

// unshareOnce looks through an install only if it has changed since any dsh last did.
func (g *Guard) unshareOnce(i install, breaker *hardlinks.Breaker) error {
	stamp := i.stamp()
	file := filepath.Join(g.options.StampDir, fmt.Sprintf("%.12x", sha256.Sum256([]byte(i.root))))
	if known, _ := os.ReadFile(file); stamp != "" && string(known) == stamp {
		return nil
	}
	if err := breaker.Break(i.root); err != nil {
		return err
	}
	if stamp != "" && os.MkdirAll(g.options.StampDir, 0o700) == nil {
		_ = os.WriteFile(file, []byte(stamp), 0o600) // Without it, the next command looks again.
	}
	return nil
}
