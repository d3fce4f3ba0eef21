// Package loader mounts a profile's rows on a context, and keeps them in step
// with the patch files and plugin directories while the program runs.
package loader

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/wasm"
	"github.com/dsh-go/dsh/runtime/watch"
)

// Key is the service through which a loader shows itself to plugins.
const Key cordis.Key[*Loader] = "loader"

// Reloaded announces each reload that changed or refused anything.
const Reloaded cordis.Emit[Report] = "hmr/reload"

// Report is the outcome of a reload.
type Report struct {
	Changes []string
	Err     error // why the patch files were refused, which left the rows as they were
}

// Options say what a loader can mount and where it looks.
type Options struct {
	Profile    compose.Profile
	Native     []plugin.Definition
	Host       *wasm.Host // nil if there are no WASM plugins
	Shipped    []Shipped
	PluginDirs []string          // of two files with one name, the later directory's counts
	Env        map[string]string // process.env in expressions
	Cwd        string            // process.cwd()
}

// Shipped is a module that is part of the program. Rows that name it have its
// grants, and so does a dropped-in file that replaces it.
type Shipped struct {
	Module *wasm.Module
	Grants []string
}

// Loader owns the mounted rows.
type Loader struct {
	options Options
	c       *cordis.Context

	reloading sync.Mutex
	good      compose.Layers // the layers in force
	refused   map[string]refusal
	said      map[string]bool // the warnings that the last load gave

	mu      sync.Mutex // lets Rows and Files answer during a reload
	entries []*entry
	files   []string
}

// New returns a loader that has mounted nothing.
func New(options Options) *Loader { return &Loader{options: options, refused: map[string]refusal{}} }

// Compose reads the layers and the plugin directories, and mounts nothing.
func (l *Loader) Compose() (*compose.Tree, error) {
	layers, err := l.options.Profile.Read()
	if err != nil {
		return nil, err
	}
	return l.compose(layers, l.scan())
}

// scan finds the dropped-in files, by name.
func (l *Loader) scan() map[string]string {
	files := map[string]string{}
	for _, dir := range l.options.PluginDirs {
		entries, _ := os.ReadDir(dir) // it may be made later
		for _, entry := range entries {
			if name := entry.Name(); strings.HasSuffix(name, ".wasm") && name[0] != '.' {
				files[wasm.NameOf(name)] = filepath.Join(dir, name)
			}
		}
	}
	return files
}

// compose puts the dropped-in rows below the user's layers, which can then patch them.
func (l *Loader) compose(layers compose.Layers, files map[string]string) (*compose.Tree, error) {
	var dropped []compose.Layer
	var warnings []string
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if _, native := l.native(name); native {
			warnings = append(warnings, fmt.Sprintf("[%s] not loaded: %s is the name of a built-in plugin; rename the file", files[name], name))
		} else if l.shipped(name).Module == nil {
			dropped = append(dropped, compose.FileLayer(files[name], name))
		}
	}
	tree, err := compose.Compose(slices.Concat(layers.Bundles, dropped, layers.User)...)
	if err == nil {
		tree.Warnings = append(tree.Warnings, warnings...)
	}
	return tree, err
}

func (l *Loader) native(name string) (plugin.Definition, bool) {
	at := slices.IndexFunc(l.options.Native, func(d plugin.Definition) bool { return d.Name == name })
	if at < 0 {
		return plugin.Definition{}, false
	}
	return l.options.Native[at], true
}

func (l *Loader) shipped(name string) Shipped {
	for _, shipped := range l.options.Shipped {
		if shipped.Module.Name == name {
			return shipped
		}
	}
	return Shipped{}
}

// Boot mounts the rows as effects of c and waits for them to settle. The error
// names each row that is neither active nor optional; what did mount stays, for
// the caller to inspect or dispose.
func (l *Loader) Boot(c *cordis.Context) error {
	l.reloading.Lock()
	defer l.reloading.Unlock()
	l.c = c
	layers, err := l.options.Profile.Read()
	if err = errors.Join(err, Key.Provide(c, l)); err != nil {
		return err
	}
	pass := l.newPass(booting)
	err = pass.load(layers)
	l.good = layers
	l.conclude(pass, layers)
	return err
}

// Watch reloads whenever a patch file, a bundle or a plugin file changes, until
// the context that was booted is undone.
func (l *Loader) Watch() error {
	return l.c.Go("watch", func(ctx context.Context) {
		paths := func() []string { return slices.Concat(l.Files(), l.options.PluginDirs) }
		watch.Run(ctx, paths, func() { l.Reload() })
	})
}

// Reload brings the rows in line with the files. Changes to the layers apply
// whole or not at all. A bad plugin file costs only itself, and leaves its last
// good version serving.
func (l *Loader) Reload() Report {
	l.reloading.Lock()
	defer l.reloading.Unlock()
	before := l.snapshot()
	layers, err := l.options.Profile.Read()
	pass := l.newPass(reloading)
	if err == nil {
		err = pass.load(layers)
	}
	if err == nil {
		l.good = layers
	} else {
		pass = l.newPass(restoring)
		err = errors.Join(err, pass.load(l.good))
		pass.warn("the change was refused, and the last good configuration stays in force:\n%v", err)
	}
	report := Report{changes(before, l.snapshot()), err}
	if state := l.c.Instance().Status().State; state == cordis.Unloading || state == cordis.Disposed {
		return report // rows that wait for services which are being withdrawn are no news
	}
	if len(report.Changes) > 0 {
		l.c.Logger().Info("reloaded: " + strings.Join(report.Changes, ", "))
	}
	if news := l.conclude(pass, layers); news || len(report.Changes) > 0 {
		Reloaded.Notify(l.c, report)
	}
	return report
}

// conclude gives the warnings that the last load did not, and notes what to watch.
func (l *Loader) conclude(pass *pass, layers compose.Layers) (news bool) {
	said := map[string]bool{}
	for _, warning := range pass.warnings {
		if !l.said[warning] && !said[warning] {
			l.c.Logger().Warn(warning)
			news = true
		}
		said[warning] = true
	}
	news = news || len(said) != len(l.said)
	l.said = said
	l.mu.Lock()
	defer l.mu.Unlock()
	l.files = slices.Compact(slices.Sorted(slices.Values(slices.Concat(layers.Files, l.good.Files, pass.paths))))
	return news
}

// Files lists the files that decide what runs, whether they exist or not.
func (l *Loader) Files() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.files
}

func (l *Loader) snapshot() []*entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries
}

func changes(before, after []*entry) (notes []string) {
	old := byID(before)
	for _, e := range after {
		was := old[e.row.ID]
		switch delete(old, e.row.ID); {
		case e.instance == nil:
			if was != nil && was.instance != nil {
				notes = append(notes, "stopped "+e.row.ID)
			}
		case was == nil || was.instance == nil:
			notes = append(notes, "started "+e.describe())
		case !e.same(was):
			notes = append(notes, "updated "+e.describe())
		}
	}
	for _, e := range before {
		if old[e.row.ID] != nil && e.instance != nil {
			notes = append(notes, "removed "+e.row.ID)
		}
	}
	return notes
}

func byID(entries []*entry) map[string]*entry {
	found := make(map[string]*entry, len(entries))
	for _, e := range entries {
		found[e.row.ID] = e
	}
	return found
}
