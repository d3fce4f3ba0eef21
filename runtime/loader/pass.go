package loader

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/wasm"
)

type occasion int

const (
	booting   occasion = iota // A row that waits for a service is an error.
	reloading                 // Such a row is no error.
	restoring                 // The last good layers are mounted as far as they can be.
)

// pass is one attempt to make the tree match some layers.
type pass struct {
	*Loader
	occasion occasion
	adopts   bool              // New files may take their manifests' names.
	dropped  map[string]string // files, by their plugin's name
	initial  map[string]*entry // what ran before the boot or reload, by id
	paths    []string          // the plugin files that rows were resolved to
	retried  []string          // the rows that have fallen back to another module
	warnings []string

	configuring sync.WaitGroup // the native rows that are being resolved
}

func (l *Loader) newPass(occasion occasion) *pass {
	return &pass{Loader: l, occasion: occasion, dropped: l.options.DroppedFiles(), initial: byID(l.snapshot())}
}

// undoing returns the pass that restores the last good layers after p has failed.
func (p *pass) undoing() *pass {
	return &pass{Loader: p.Loader, occasion: restoring, dropped: p.dropped, initial: p.initial}
}

func (p *pass) warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

// compose keeps a row for each policy that has lost its file, where any other entry
// for an unknown id is skipped. That row stops a boot, and goes on serving in a reload.
func (p *pass) compose(layers compose.Layers) (*compose.Tree, error) {
	tree, err := p.options.ComposeWith(layers, p.dropped)
	for _, orphan := range tree.Orphans {
		insertedLater := func(row *compose.Row) bool { return row.ID == orphan.ID }
		if p.options.polices(orphan) && !orphan.Optional && len(tree.Find(insertedLater)) == 0 {
			tree.Adopt(orphan)
		}
	}
	return tree, err
}

// vanished lists the files in force that are now missing or empty: the layers', and the policies' modules.
// It adds those that no longer grant a policy, since a file that is half written may parse.
func (p *pass) vanished(layers compose.Layers) (files []string) {
	for _, file := range layers.Blank {
		if slices.Contains(p.good.Files, file) && !slices.Contains(p.good.Blank, file) {
			files = append(files, file)
		}
	}
	for _, e := range p.snapshot() {
		if !e.isPolicy || e.module == nil || e.module.Path == "" {
			continue
		}
		if !p.stillPolices(layers, e.row.ID) {
			files = append(files, e.row.PlaceOf("grants").File)
		}
		// A row that names a path keeps its last good module anyway.
		if !wasm.IsPluginFile(e.row.Name) && p.dropped[e.row.Plugin()] != e.module.Path {
			files = append(files, e.module.Path)
		}
	}
	return files
}

func (p *pass) stillPolices(layers compose.Layers, id string) bool {
	tree, _ := p.compose(layers) // The errors are reported by load.
	return len(tree.Find(func(row *compose.Row) bool { return row.ID == id && p.options.polices(row) })) > 0
}

func (p *pass) load(layers compose.Layers) error {
	tree, err := p.compose(layers)
	if err != nil {
		return err
	}
	p.warnings = append(p.warnings, tree.Warnings...)
	for {
		entries := p.plan(tree.Rows, inherited{}, p.initial, byID(p.snapshot()))
		// This comes after the plan, so that a file with its manifest's name costs nothing more.
		if p.adopts && slices.ContainsFunc(entries, (*entry).mayBeMisnamed) && p.options.AdoptNames() {
			discardUnmounted(entries)
			p.dropped, p.warnings = p.options.DroppedFiles(), nil
			return p.load(layers)
		}
		if err := audit(entries, (*entry).failure); err != nil && p.occasion == reloading {
			discardUnmounted(entries)
			return err
		}
		p.reconcile(entries)
		if again := p.refuseFailedModules(); !again {
			return p.judge(entries)
		}
	}
}

func discardUnmounted(entries []*entry) {
	for _, e := range entries {
		if e.instance == nil && e.version != nil {
			e.version.Discard()
		}
	}
}

// judge returns what is wrong with the required rows, and warns of the rest.
func (p *pass) judge(entries []*entry) error {
	for _, e := range entries {
		if err := e.failure(); err != nil && e.optional {
			p.warn("%v", err)
		}
		if err := e.waiting(); err != nil && (e.optional || p.occasion != booting) {
			p.warn("%v", err)
		}
	}
	// A failure is usually why the other rows are waiting.
	if err := audit(entries, (*entry).failure); err != nil || p.occasion != booting {
		return err
	}
	return audit(entries, (*entry).waiting)
}

// audit joins the problems of the rows that are not optional.
func audit(entries []*entry, problemOf func(*entry) error) (err error) {
	for _, e := range entries {
		if e.optional {
			continue
		}
		problem := problemOf(e)
		if problem != nil && e.isPolicy {
			const advice = "row %s is granted the right to enforce a policy, so it is required: " +
				"restore or mend its plugin, delete the entry, or mark it `optional: true`"
			problem = errors.Join(problem, e.row.PlaceOf("grants").Errorf(advice, e.row.ID))
		}
		err = errors.Join(err, problem)
	}
	return err
}
