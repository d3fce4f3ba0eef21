package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal/gitignore"
)

// PackModule returns a package that holds one built module, as its Main.
func (p *Package) PackModule(module []byte) ([]byte, error) {
	return pack(map[string][]byte{packageFile: p.encode(), p.Main: module})
}

// Pack returns the package's archive, and the names of the files in it. Those are the ones that
// package.json lists, or else all that no ignore file names; never a hidden file or a link.
// The package's Dir must be absolute.
func (p *Package) Pack() (archive []byte, names []string, err error) {
	files, project := map[string][]byte{}, os.DirFS(p.Dir)
	ignores := map[string]*gitignore.Scope{".": p.ignores()} // by folder
	err = fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		scope := ignores[path.Dir(name)]
		isHidden := entry.Name()[0] == '.' || entry.Name() == modulesDir
		isIgnored := scope.Ignores(entry.Name(), entry.IsDir())
		switch {
		case entry.IsDir() && (isHidden || isIgnored && !p.needs(name)):
			return fs.SkipDir
		case entry.IsDir():
			ignores[name] = enter(scope, entry.Name())
		case isHidden || !entry.Type().IsRegular():
		case p.needs(name) || isNotice(name) || !isIgnored && p.lists(name):
			files[name], err = fs.ReadFile(project, name)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	archive, err = pack(files)
	return archive, slices.Sorted(maps.Keys(files)), err
}

// needs reports whether a path is a file that the package cannot work without, or a folder above one.
func (p *Package) needs(name string) bool {
	return slices.ContainsFunc(append([]string{packageFile, p.Main}, p.Dsh.Bundle.Patch...), func(needed string) bool {
		return strings.HasPrefix(path.Clean(needed)+"/", name+"/")
	})
}

// isNotice reports whether a file is the readme or the licence, which npm always packs.
func isNotice(name string) bool {
	return doublestar.MatchUnvalidated("{README,LICENSE,LICENCE}{,.*}", name)
}

// lists reports whether package.json asks for a file. The last pattern to match it or a folder above
// it decides. One that starts with ! leaves files out, at any depth unless it has a slash.
func (p *Package) lists(name string) (listed bool) {
	patterns := p.Files
	if patterns == nil {
		patterns = []string{"**", "!/*.tgz"}
	}
	for _, pattern := range patterns {
		pattern, leavesOut := strings.CutPrefix(pattern, "!")
		if pattern == "" {
			continue
		}
		if leavesOut && !strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
			pattern = "**/" + pattern
		}
		if matched, _ := doublestar.Match(path.Clean("/" + pattern)[1:]+"{,/**}", name); matched {
			listed = !leavesOut
		}
	}
	return listed
}

// pack lays files out as npm does. The same files give the same bytes.
func pack(files map[string][]byte) ([]byte, error) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		entry := &tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(files[name])), ModTime: time.Unix(1e9, 0)}
		if err := archive.WriteHeader(entry); err != nil {
			return nil, err
		}
		if _, err := archive.Write(files[name]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), zipped.Close())
	return packed.Bytes(), err
}
