package loader

import (
	"errors"
	"fmt"

	"github.com/dsh-go/dsh/runtime/compose"
)

type occasion int

const (
	booting   occasion = iota // a row that waits for a service is an error
	reloading                 // it is not
	restoring                 // do the best that can be done with the last good layers
)

// pass is one attempt to make the tree match some layers.
type pass struct {
	*Loader
	occasion occasion
	dropped  map[string]string // files, by their plugin's name
	paths    []string          // the plugin files that rows were resolved to
	retried  []string          // the rows that have fallen back to another module
	warnings []string
}

func (l *Loader) newPass(occasion occasion) *pass {
	return &pass{Loader: l, occasion: occasion, dropped: l.options.droppedFiles()}
}

func (p *pass) warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

func (p *pass) load(layers compose.Layers) error {
	tree, err := p.options.ComposeWith(layers, p.dropped)
	if err != nil {
		return err
	}
	p.warnings = append(p.warnings, tree.Warnings...)
	initial := byID(p.snapshot())
	for {
		entries := p.plan(tree.Rows, inherited{}, initial, byID(p.snapshot()))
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
			problem = fmt.Errorf("%w\nrow %s is granted the right to enforce a policy, so it is required: mend or remove the plugin, or mark the row `optional: true`", problem, e.row.ID)
		}
		err = errors.Join(err, problem)
	}
	return err
}
