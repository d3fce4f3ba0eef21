// Package saved finds and reads workflows that are kept as files.
package saved

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/internal/text"
)

const extension = ".js"

// Workflow is a saved script.
type Workflow struct {
	Name        string          `json:"name"` // Name is the file's, without its extension.
	Place       string          `json:"place"`
	Description string          `json:"description"` // Description says why, if the file cannot be read.
	Meta        json.RawMessage `json:"-"`
	Script      string          `json:"-"`
}

// Library is where workflows are looked for: in a project, in dsh's home and among the shipped ones.
type Library struct {
	World world.World // Without files, it has only the shipped workflows.
	Cwd   string      // The default is that of the world.
}

// places lists the places to look in, nearest first.
func (l Library) places(ctx context.Context) (places []place) {
	if files := l.World.Files; files != nil {
		cwd := cmp.Or(l.Cwd, l.World.Cwd)
		for _, project := range slices.Compact([]string{cwd, fs.ProjectRoot(ctx, files, cwd, ".git")}) {
			places = append(places, directory{files, filepath.Join(project, ".dsh", "workflows"), true})
		}
		if l.World.Home != "" {
			places = append(places, directory{files, filepath.Join(l.World.Home, "workflows"), false})
		}
	}
	return append(places, shipped{})
}

// Find returns the nearest workflow with this name.
func (l Library) Find(ctx context.Context, name string) (Workflow, error) {
	if name != "" && !strings.ContainsAny(name, "/\x00") {
		for _, place := range l.places(ctx) {
			found, err := load(ctx, place, name+extension)
			if !errors.Is(err, fs.NotFound) {
				return found, err
			}
		}
	}
	var known strings.Builder
	for _, w := range l.List(ctx) {
		fmt.Fprintf(&known, "\n  %s: %s", w.Name, text.Line(w.Description, 200))
	}
	const missing = "there is no saved workflow %.140q. These exist:%s"
	return Workflow{}, workflow.NotSaved.Errorf(missing, name, known.String())
}

// List returns the workflows that [Library.Find] would find.
func (l Library) List(ctx context.Context) (all []Workflow) {
	seen := map[string]bool{}
	for _, place := range l.places(ctx) {
		for _, name := range place.list(ctx) {
			if seen[name] || strings.HasPrefix(name, ".") || !strings.HasSuffix(name, extension) {
				continue
			}
			seen[name] = true
			w, err := load(ctx, place, name)
			if err != nil {
				w.Description = err.Error()
			}
			all = append(all, w)
		}
	}
	return all
}

func load(ctx context.Context, from place, name string) (Workflow, error) {
	w := Workflow{Name: strings.TrimSuffix(name, extension), Place: from.String()}
	source, err := from.read(ctx, name)
	if err != nil {
		return w, err
	}
	if err := w.parse(source); err != nil {
		return w, fmt.Errorf("%s: %w", filepath.Join(w.Place, name), err)
	}
	return w, nil
}

// Parse returns the workflow in the text of a file that a person named.
func Parse(path string, source []byte) (Workflow, error) {
	w := Workflow{Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), Place: filepath.Dir(path)}
	if err := w.parse(source); err != nil {
		return w, fmt.Errorf("%s: %w", path, err)
	}
	return w, nil
}
