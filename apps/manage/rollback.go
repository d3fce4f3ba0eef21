package manage

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/dsh-go/dsh/apps/manage/source"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// previous is all of a version that has been replaced, so that going back needs no download.
type previous struct {
	Record Locked     `json:"record"`
	Patch  []byte     `json:"patch,omitzero"`
	Files  []keptFile `json:"files"` // one for each of the record's modules
}

type keptFile struct {
	Extension string `json:"extension"`
	Data      []byte `json:"data"`
}

func (m Manager) previousFile(name string) string {
	return m.Info.HomePath("plugin-versions", m.profile(), name+".json")
}

// keepForRollback saves what is installed, with the grants that it has now, unless p is the same again.
func (m Manager) keepForRollback(t *transaction, old Locked, p *Package, patch []byte) {
	kept := previous{Record: old, Patch: t.read(m.bundleFile(p.Name))}
	kept.Record.Modules = slices.Clone(old.Modules)
	same := bytes.Equal(kept.Patch, patch) && len(old.Modules) == len(p.Plugins) && old.Version == p.Version
	for i, module := range old.Modules {
		file := m.File(module.Name)
		if file == "" {
			return
		}
		data := t.read(file)
		kept.Files = append(kept.Files, keptFile{filepath.Ext(file), data})
		kept.Record.Modules[i].Grants = m.Granted(module.Name)
		same = same && bytes.Equal(data, p.Plugins[i].Data)
		if wasm.Hash(data) != module.Hash { // It was replaced by hand, so it is not what the source gave.
			kept.Record.Pin, kept.Record.Version = source.Pin{}, ""
		}
	}
	if old.Name != "" && !same {
		t.write(m.previousFile(p.Name), jsonx.Must(kept))
	}
}

// Previous returns the version that the installed one replaced, with the grants that it had then.
func (m Manager) Previous(name string) (*Package, error) {
	current, err := m.Find(name)
	if err != nil {
		return nil, err
	}
	data, err := readIfThere(m.previousFile(current.Name))
	if err != nil {
		return nil, err
	} else if data == nil {
		return nil, fmt.Errorf("there is no earlier version of %s to go back to", current.Name)
	}
	kept, err := jsonx.Decode[previous](data)
	if err != nil || len(kept.Files) != len(kept.Record.Modules) {
		return nil, fmt.Errorf("%s is damaged", m.previousFile(current.Name))
	}
	p := &Package{Locked: kept.Record, patch: kept.Patch, replaces: true, isKept: true}
	p.spec, _ = source.Parse(p.Source, "/") // It may have no source.
	for i, module := range kept.Record.Modules {
		c := &Candidate{Name: module.Name, Data: kept.Files[i].Data, extension: kept.Files[i].Extension,
			Rows: module.Rows, Granted: module.Grants, entry: module.Entry}
		if err := m.examine(c, nil); err != nil {
			return nil, err
		}
		// What the user has refused or revoked since then does not come back.
		now := current.Module(c.Name)
		c.Granted = Without(c.Granted, Without(Union(now.Asked, now.Grants), c.Held))
		p.Plugins = append(p.Plugins, c)
	}
	return p, nil
}
