package loader

import (
	"cmp"

	"github.com/dsh-go/dsh/runtime/compose"
)

// Checked is what can be known of some layers without booting them.
type Checked struct {
	Tree     *compose.Tree
	Err      error            // what is wrong with the layers themselves
	Problems map[string]error // by row, why it would not start
}

// Check composes layers with the dropped-in files, and checks the plugin, config and
// manifest of each enabled row. It applies nothing, so it cannot tell whether a row's
// services will exist, nor check a config that reads them.
func Check(options Options, layers compose.Layers) Checked {
	options.AdoptNames()
	pass := New(options).newPass(booting)
	checked := Checked{Problems: map[string]error{}}
	checked.Tree, checked.Err = pass.compose(layers)
	entries := pass.plan(checked.Tree.Rows, inherited{}, nil, nil)
	defer discardUnmounted(entries)
	for _, e := range entries {
		if err := cmp.Or(e.err, e.passedOver); err != nil {
			checked.Problems[e.row.ID] = err
		}
	}
	return checked
}
