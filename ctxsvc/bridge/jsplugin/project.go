package jsplugin

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

const (
	packageFile    = "package.json"
	maxSourceBytes = 32 << 20
	maxAssetBytes  = 4 << 20 // in all
)

// project is a script and the directory that it may import from. Bundling reads files on
// the script's word and with no grant, so the root is what keeps the user's files from it.
type project struct {
	root, entry string // Both have no links in them.
	// hoisted lets it use a node_modules outside the root, as a script of the user's own may.
	hoisted bool
	// manifest is zero unless the entry is a package's.
	manifest packageJSON
}

type packageJSON struct {
	Version     string          `json:"version"`
	Description string          `json:"description"`
	Main        string          `json:"main"`
	Module      string          `json:"module"`
	Exports     json.RawMessage `json:"exports"`

	Dependencies map[string]string `json:"dependencies"`

	found bool
}

// IsProject reports whether dir is a package of TypeScript or JavaScript.
func IsProject(dir string) bool { return isFile(filepath.Join(dir, packageFile)) }

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// Bundle turns a script, or the package in a directory, into one file that needs no other.
// A package can import nothing from outside its directory.
func Bundle(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return BundleIn(path, "")
	}
	if data, err := readSource(path); err != nil || IsBundle(data) {
		return data, err
	}
	code, _, err := Language{}.Build(path)
	return code, err
}

// BundleIn is [Bundle] for one entry of the package in root: a path from there, or a subpath
// that the package exports. The empty one is its main entry.
func BundleIn(root, entry string) ([]byte, error) {
	p, err := projectIn(root, entry)
	if err != nil {
		return nil, err
	}
	code, _, err := p.bundle()
	return code, err
}

// Entry returns the file that the package in dir starts from.
func Entry(dir string) (string, error) {
	p, err := projectIn(dir, "")
	return p.entry, err
}

func projectIn(root, entry string) (p project, err error) {
	if p.root, err = realPath(root); err != nil {
		return p, err
	}
	if p.manifest, err = readPackage(p.root); err != nil {
		return p, err
	}
	candidates := p.manifest.entries(entry)
	for _, candidate := range candidates {
		for _, ending := range []string{"", ".js", ".ts", "/index.js"} {
			if path := filepath.Join(p.root, candidate+ending); isFile(path) {
				p.entry, err = realPath(path)
				return p, err
			}
		}
	}
	return p, fmt.Errorf("%s has no script to start from: there is none of %s", root, strings.Join(candidates, ", "))
}

// projectOfFile gives a script the package that it is in, or else its own directory.
func projectOfFile(path string) (project, error) {
	entry, err := realPath(path)
	if err != nil {
		return project{}, err
	}
	userHome, _ := os.UserHomeDir()
	for dir := filepath.Dir(entry); dir != userHome && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if IsProject(dir) {
			p := project{root: dir, entry: entry, hoisted: true}
			if whole, err := projectIn(dir, ""); err == nil && whole.entry == entry {
				p.manifest = whole.manifest
			}
			return p, nil
		}
		// What lies above these is dsh's home, or some other program's.
		if name := filepath.Base(dir); name == "plugins" || name[0] == '.' {
			break
		}
	}
	return project{root: filepath.Dir(entry), entry: entry, hoisted: true}, nil
}

func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(path)
}

func readPackage(dir string) (manifest packageJSON, _ error) {
	if !IsProject(dir) {
		return manifest, nil
	}
	data, err := readSource(filepath.Join(dir, packageFile))
	if err == nil {
		err = json.Unmarshal(data, &manifest) // Like npm, it lets repeated keys and odd types pass.
	}
	if _, odd := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !odd {
		return manifest, fmt.Errorf("%s: %w", filepath.Join(dir, packageFile), err)
	}
	manifest.found = true
	return manifest, nil
}

func readSource(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > maxSourceBytes {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", path, maxSourceBytes>>20)
	}
	return text.ReadFile(path)
}

// entries lists where an entry may be, best first. A checkout that was never built has only its source.
func (m packageJSON) entries(entry string) []string {
	if entry != "" {
		built := cmp.Or(exported(m.Exports, "./"+filepath.Clean(entry)), entry)
		return slices.Compact([]string{built, sourceOf(built)})
	}
	main := exported(m.Exports, ".")
	all := []string{main, m.Main, m.Module, sourceOf(cmp.Or(main, m.Main)), "index.js", "index.ts", "index.mjs", "src/index"}
	return slices.DeleteFunc(slices.Compact(all), func(path string) bool { return path == "" })
}

// sourceOf gives the file that a built one is usually made from, without its ending.
func sourceOf(built string) string {
	return regexp.MustCompile(`^(?:\./)?(?:build|dist|lib|out)/(.+)\.[cm]?js$`).ReplaceAllString(built, "src/$1")
}

// dependsOn reports whether an import is of a package that has to be installed.
func (m packageJSON) dependsOn(specifier string) bool {
	for name := range m.Dependencies {
		if strings.HasPrefix(specifier+"/", name+"/") {
			return true
		}
	}
	return false
}

// exported follows the exports of a package.json to the file of a subpath.
func exported(exports json.RawMessage, subpath string) string {
	if file, err := jsonx.Decode[string](exports); err == nil && subpath == "." {
		return file
	}
	choices, _ := jsonx.Decode[map[string]json.RawMessage](exports)
	if choice, ok := choices[subpath]; ok {
		return exported(choice, ".")
	}
	for _, condition := range []string{"node", "import", "default", "require"} {
		if choice, ok := choices[condition]; ok && subpath == "." {
			return exported(choice, ".")
		}
	}
	return ""
}

// mayImport judges a path that has no links in it.
func (p project) mayImport(path string) bool {
	relative, err := filepath.Rel(p.root, path)
	if err != nil || !filepath.IsLocal(relative) {
		return p.hoisted && strings.Contains(path, "/node_modules/")
	}
	own, _, _ := strings.Cut("/"+relative, "/node_modules/")
	return path == p.entry || !strings.Contains(own, "/.")
}

// assets returns a package's small data files, which its code may read as it would beside itself.
func (p project) assets() map[string][]byte {
	if !p.manifest.found {
		return nil
	}
	kinds := []string{".json", ".md", ".txt", ".yml", ".yaml", ".csv", ".tsv", ".html", ".css", ".svg", ".xml"}
	files, room := map[string][]byte{}, int64(maxAssetBytes)
	_ = fs.WalkDir(os.DirFS(p.root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // The script is told when it reads one that is missing.
		}
		name := entry.Name()
		skipped := path != "." && name[0] == '.' || name == "node_modules" || strings.Contains(name, "-lock.")
		if skipped && entry.IsDir() {
			return fs.SkipDir
		}
		if skipped || !entry.Type().IsRegular() || !slices.Contains(kinds, filepath.Ext(name)) {
			return nil
		}
		if info, err := entry.Info(); err == nil && (info.Size() <= room || path == packageFile) {
			if data, err := os.ReadFile(filepath.Join(p.root, path)); err == nil {
				files[path], room = data, room-info.Size()
			}
		}
		return nil
	})
	return files
}
