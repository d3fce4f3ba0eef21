package loader

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// mountDropped mounts dropped-in plugins one at a time, so that the order of listeners is
// the same in each run. If two clash, the one that was there first wins.
func (p *pass) mountDropped(dropped []*entry) {
	mountEach := func(entries []*entry) {
		for _, e := range entries {
			e.mount(p.c)
			p.c.Settle()
		}
	}
	failed := func(e *entry) bool { return e.failure() != nil }
	mountEach(dropped)
	if !slices.ContainsFunc(dropped, failed) {
		return
	}
	if ranked := p.options.bySeniority(dropped); !slices.Equal(ranked, dropped) {
		for _, e := range dropped {
			e.unmount()
		}
		p.c.Settle()
		mountEach(ranked)
	}
	// A loser that stayed mounted would race the winner whenever a service that both use came back.
	for _, e := range dropped {
		if e.err = e.failure(); e.err != nil {
			e.unmount()
		}
	}
	p.c.Settle()
}

func (e *entry) unmount() {
	if e.instance != nil {
		e.instance.Stop()
		e.instance = nil
	}
}

// bySeniority puts first the modules that have run here, then new versions of those, then
// newcomers. Equals keep their order, which is by name.
func (o *Options) bySeniority(entries []*entry) []*entry {
	known := o.incumbents()
	rank := func(e *entry) int {
		switch known[e.row.Plugin()] {
		case e.hash():
			return 0
		case "":
			return 2
		}
		return 1
	}
	return slices.SortedStableFunc(slices.Values(entries), func(a, b *entry) int { return rank(a) - rank(b) })
}

func (o *Options) incumbentsFile() string {
	return filepath.Join(o.Profile.Home, "cache", "incumbents.json")
}

// incumbents holds, by name, the hash with which each dropped-in plugin last ran or was installed.
func (o *Options) incumbents() map[string]string {
	data, _ := os.ReadFile(o.incumbentsFile()) // Without it, the names decide.
	known, _ := jsonx.Decode[map[string]string](data)
	return known
}

// NoteIncumbents records, by name, the hashes of dropped-in modules that keep what they register
// against any that come later. An empty hash gives that up.
func (o *Options) NoteIncumbents(hashes map[string]string) {
	if len(hashes) == 0 || o.Profile.Home == "" {
		return
	}
	before, after := o.incumbents(), map[string]string{}
	maps.Copy(after, before)
	maps.Copy(after, hashes)
	maps.DeleteFunc(after, func(_, hash string) bool { return hash == "" })
	if !maps.Equal(before, after) {
		_ = writeJSON(o.incumbentsFile(), after)
	}
}

func writeJSON(file string, value any) error {
	dir := filepath.Dir(file)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(file, jsonx.Must(value), 0o600, renameio.WithTempDir(dir))
}

func (l *Loader) noteIncumbents() {
	hashes := map[string]string{}
	for _, e := range l.snapshot() {
		if e.row.Fallback && e.disabled {
			hashes[e.row.Plugin()] = "" // Another may take its names meanwhile, and then keeps them.
		} else if e.row.Fallback && e.instance != nil && e.instance.Status().State == cordis.Active {
			hashes[e.row.Plugin()] = e.hash()
		}
	}
	l.options.NoteIncumbents(hashes)
}
