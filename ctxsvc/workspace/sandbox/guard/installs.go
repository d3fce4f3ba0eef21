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
	}
	return install{}, false
}

// stamp is empty while a further change might not show in it.
func (i install) stamp() string {
	var stamp strings.Builder
	for _, mark := range i.marks {
		names, _ := fs.Glob(os.DirFS(i.root), mark) // The patterns are well formed.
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
		installs = append(installs, install{filepath.Join(dir, "objects"), []string{"info"}})
	}
	for _, i := range installs {
		if !a.policy.CanWrite(i.root) {
			continue
		}
		if err := g.unshareOnce(i); err != nil {
			g.options.Logger.Warn("commands cannot write a directory that shares files with another",
				"path", i.root, "error", err)
			stillShared = append(stillShared, i.root)
		}
	}
	return stillShared
}

// unshareOnce looks through an install only if it has changed since any dsh last did.
func (g *Guard) unshareOnce(i install) error {
	stamp := i.stamp()
	file := filepath.Join(g.options.StampDir, fmt.Sprintf("%.12x", sha256.Sum256([]byte(i.root))))
	if known, _ := os.ReadFile(file); stamp != "" && string(known) == stamp {
		return nil
	}
	if err := hardlinks.Break(i.root); err != nil {
		return err
	}
	if stamp != "" && os.MkdirAll(g.options.StampDir, 0o700) == nil {
		_ = os.WriteFile(file, []byte(stamp), 0o600) // Without it, the next command looks again.
	}
	return nil
}
