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

	"github.com/dsh-go/dsh/internal/text"
)

// PackModule returns a package that holds one built module, as its Main.
func (p *Package) PackModule(module []byte) ([]byte, error) {
	return pack(map[string][]byte{packageFile: p.encode(), p.Main: module})
}

// Pack returns the package's archive, and the names of the files in it. Those are the ones
// that package.json lists, or else all that .npmignore does not; never a hidden file or a link.
func (p *Package) Pack() (archive []byte, names []string, err error) {
	files, project := map[string][]byte{}, os.DirFS(p.Dir)
	rules := map[string][]string{".": p.Files} // by folder
	if p.Files == nil {
		rules["."] = withIgnored(p.Dir, "**", "!*.tgz")
	}
	err = fs.WalkDir(project, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		skipped := entry.Name()[0] == '.' || entry.Name() == modulesDir
		if skipped && entry.IsDir() {
			return fs.SkipDir
		}
		if entry.IsDir() { // As for npm, a folder's ignore file holds even against the list in package.json.
			rules[name] = withIgnored(path.Join(p.Dir, name), "**")
		}
		if !skipped && entry.Type().IsRegular() && p.packs(name, rules) {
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

// packs reports whether a file goes into the archive. Rules are patterns, of which the last to match
// decides. One that starts with ! leaves files out.
func (p *Package) packs(name string, rules map[string][]string) bool {
	if isPacked(name, slices.Concat([]string{packageFile, "README*", "LICEN[CS]E*", p.Main}, p.Dsh.Bundle.Patch)) {
		return true
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if !isPacked(name[len(dir)+1:], rules[dir]) {
			return false
		}
	}
	return isPacked(name, rules["."])
}

// withIgnored adds to rules those of a folder's ignore file.
func withIgnored(dir string, rules ...string) []string {
	ignored, err := text.ReadFile(path.Join(dir, ".npmignore"))
	if err != nil {
		ignored, _ = text.ReadFile(path.Join(dir, ".gitignore")) // There may be neither.
	}
	for line := range strings.Lines(string(ignored)) {
		pattern, isKept := strings.CutPrefix(strings.TrimSpace(line), "!")
		if pattern == "" || pattern[0] == '#' {
			continue
		}
		if !strings.Contains(strings.TrimSuffix(pattern, "/"), "/") {
			pattern = "**/" + pattern
		}
		if !isKept {
			pattern = "!" + pattern
		}
		rules = append(rules, pattern)
	}
	return rules
}

func isPacked(name string, rules []string) (packed bool) {
	for _, rule := range rules {
		pattern, leavesOut := strings.CutPrefix(rule, "!")
		if matched, _ := doublestar.Match(path.Clean("/" + pattern)[1:]+"{,/**}", name); matched && pattern != "" {
			packed = !leavesOut
		}
	}
	return packed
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
