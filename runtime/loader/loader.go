// Package loader mounts a profile's rows on a context, and keeps them in step
// with the patch files and plugin directories while the program runs.
//
// A boot or a reload is one pass (pass.go). It composes the layers into rows, plans
// an entry for each without disturbing what runs (plan.go), and only then
// reconciles the mounted plugins with that plan (reconcile.go).
package loader

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/watch"
)

// Key is the service through which a loader shows itself to plugins.
const Key cordis.Key[*Loader] = "loader"

// Loader owns the mounted rows.
type Loader struct {
	options Options
	c       *cordis.Context

	reloading sync.Mutex
	good      compose.Layers     // the layers in force
	refused   map[string]refusal // by row
	warned    map[string]bool    // what the last pass warned of
	accepted  map[string]string  // as in [Draft]

	mu      sync.Mutex // lets Rows and Files answer during a reload
	entries []*entry
	files   []string

	gate atomic.Pointer[gate]
}

// New returns a loader that has mounted nothing.
func New(options Options) *Loader {
	l := &Loader{options: options, refused: map[string]refusal{}}
	l.gate.Store(new(gate))
	return l
}

// Options returns what the loader was made with.
func (l *Loader) Options() Options { return l.options }

// Compose reads the layers and the plugin directories, and mounts nothing.
func (l *Loader) Compose() (*compose.Tree, error) {
	layers, err := l.options.Profile.Read()
	if err != nil {
		return nil, err
	}
	l.options.AdoptNames()
	return l.options.ComposeWith(layers, l.options.DroppedFiles())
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
	pass.adopts = true
	err = pass.load(layers)
	l.openGate()
	l.good = layers
	l.conclude(pass, layers)
	return err
}

// Watch reloads whenever a patch file, a bundle or a plugin file changes, until
// the context that was booted is undone. A patch file or a policy's module that is
// missing or empty only for a moment, as during a save, changes nothing.
func (l *Loader) Watch() error {
	return l.c.Go("watch", func(ctx context.Context) {
		paths := func() []string { return slices.Concat(l.Files(), l.options.PluginDirs) }
		watch.RunWithGrace(ctx, paths, func(removed watch.Removed) { l.reload(removed) })
	})
}

// Reload brings the rows in line with the files as they are now. Changes to the layers apply
// whole or not at all. A bad plugin file costs only itself, and leaves its last
// good version serving.
func (l *Loader) Reload() Report {
	return l.reload(func(string) bool { return true })
}

func (l *Loader) reload(removed watch.Removed) Report {
	l.reloading.Lock()
	defer l.reloading.Unlock()
	before := l.snapshot()
	layers, err := l.options.Profile.Read()
	pass := l.newPass(reloading)
	pass.adopts = true
	if beingSaved := slices.DeleteFunc(pass.vanished(layers), removed); len(beingSaved) > 0 {
		return Report{}
	}
	if err == nil {
		err = pass.load(layers)
	}
	if err == nil {
		l.good = layers
	} else {
		pass = pass.undoing()
		err = errors.Join(err, pass.load(l.good))
		pass.warn("the change was refused, and the last good configuration stays in force:\n%v", err)
	}
	l.openGate()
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
	warned := map[string]bool{}
	for _, warning := range pass.warnings {
		if !l.warned[warning] && !warned[warning] {
			l.c.Logger().Warn(warning)
			news = true
		}
		warned[warning] = true
	}
	news = news || len(warned) != len(l.warned)
	l.warned = warned
	l.noteIncumbents()
	l.noteGrantees()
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

func byID(entries []*entry) map[string]*entry {
	found := make(map[string]*entry, len(entries))
	for _, e := range entries {
		found[e.row.ID] = e
	}
	return found
}
