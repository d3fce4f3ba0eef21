package loader

import (
	"fmt"
	"maps"

	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Draft is a configuration that is not on disk.
type Draft struct {
	Layers compose.Layers
	// Modules stand in for the dropped-in files of these names. An empty path takes one away.
	Modules map[string]string
	// Accepted has, by name, the hashes of modules that the user has agreed to give their rows' grants.
	Accepted map[string]string
}

// Rehearse is [Loader.Boot] for a draft, on a context that the caller then disposes. It
// also compiles every module that is in a file. The error is about the layers alone:
// the rows say how each of them fared.
func Rehearse(c *cordis.Context, options Options, draft Draft) ([]RowStatus, error) {
	options.AdoptNames()
	l := New(options)
	l.c, l.accepted = c, draft.Accepted
	if err := Key.Provide(c, l); err != nil {
		return nil, err
	}
	pass := l.newPass(booting)
	maps.Copy(pass.dropped, draft.Modules)
	maps.DeleteFunc(pass.dropped, func(_, path string) bool { return path == "" })
	if _, err := pass.compose(draft.Layers); err != nil {
		return nil, err
	}
	_ = pass.load(draft.Layers) // What is left to go wrong is some row's.
	l.openGate()
	rows := l.Rows()
	for i, e := range l.snapshot() {
		if e.module == nil || e.module.Path == "" || rows[i].Err != nil {
			continue
		}
		if err := options.Host.Compile(e.module); err != nil {
			rows[i].State, rows[i].Err = cordis.Failed, fmt.Errorf("%s: %w", e.module.Path, err)
			rows[i].Error = rows[i].Err.Error()
		}
	}
	return rows, nil
}
