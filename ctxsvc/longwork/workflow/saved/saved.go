// Package saved finds and reads workflows that are kept as files.
package saved

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/internal/text"
)

//go:embed shipped/*.js
var shipped embed.FS

const (
	extension    = ".js"
	shippedPlace = "shipped"
)

// Workflow is a saved script.
type Workflow struct {
	Name        string          `json:"name"` // the file's, without its extension
	Place       string          `json:"place"`
	Description string          `json:"description"` // or else why the file cannot be read
	Meta        json.RawMessage `json:"-"`
	Script      string          `json:"-"`
}

// Library is where workflows are looked for, nearest first.
type Library struct {
	Cwd  string
	Home string // may be empty
}

// visit shows each place to use, until that returns true.
func (l Library) visit(use func(place string, files fs.FS) bool) {
	for _, project := range slices.Compact([]string{l.Cwd, repositoryRoot(l.Cwd)}) {
		// An agent can write here, so no link may lead to what it could not read itself.
		dir := filepath.Join(project, ".dsh", "workflows")
		if root, err := os.OpenRoot(dir + "/."); err == nil {
			done := use(dir, root.FS())
			root.Close()
			if done {
				return
			}
		}
	}
	if dir := filepath.Join(l.Home, "workflows"); l.Home != "" && use(dir, os.DirFS(dir)) {
		return
	}
	files, _ := fs.Sub(shipped, shippedPlace)
	use(shippedPlace, files)
}

func repositoryRoot(cwd string) string {
	for dir := cwd; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return cwd
}

// Find returns the nearest workflow with this name.
func (l Library) Find(name string) (found Workflow, err error) {
	err = fs.ErrNotExist
	if name != "" && !strings.ContainsAny(name, "/\x00") {
		l.visit(func(place string, files fs.FS) bool {
			found, err = load(place, files, name+extension)
			return !errors.Is(err, fs.ErrNotExist)
		})
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return found, err
	}
	var known strings.Builder
	for _, w := range l.List() {
		fmt.Fprintf(&known, "\n  %s: %s", w.Name, text.Line(w.Description, 200))
	}
	return found, workflow.NotSaved.Errorf("there is no saved workflow %.140q. These exist:%s", name, known.String())
}

// List returns the workflows that [Library.Find] would find.
func (l Library) List() (all []Workflow) {
	seen := map[string]bool{}
	l.visit(func(place string, files fs.FS) bool {
		names, _ := fs.Glob(files, "[^.]*"+extension) // the pattern is good
		for _, name := range names {
			if seen[name] {
				continue
			}
			seen[name] = true
			w, err := load(place, files, name)
			if err != nil {
				w.Description = err.Error()
			}
			all = append(all, w)
		}
		return false
	})
	return all
}

func load(place string, files fs.FS, name string) (Workflow, error) {
	w := Workflow{Name: strings.TrimSuffix(name, extension), Place: place}
	source, err := readRegular(files, name)
	if err == nil {
		err = w.parse(source)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", filepath.Join(place, name), err)
	}
	return w, err
}

func readRegular(files fs.FS, name string) ([]byte, error) {
	if info, err := fs.Stat(files, name); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return text.Read(file)
}

// ReadFile reads the workflow in a file that a person named.
func ReadFile(path string) (Workflow, error) {
	w := Workflow{Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), Place: filepath.Dir(path)}
	source, err := text.ReadFile(path)
	if err != nil {
		return w, err
	}
	if err := w.parse(source); err != nil {
		return w, fmt.Errorf("%s: %w", path, err)
	}
	return w, nil
}
