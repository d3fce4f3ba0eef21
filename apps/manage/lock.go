package manage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/dsh-go/dsh/apps/manage/source"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const lockFormat = 1

// Locked is the lock file's record of one plugin or bundle.
type Locked struct {
	Name    string `json:"name"`
	Profile string `json:"profile,omitzero"` // empty for every profile
	Package string `json:"package,omitzero"` // the name in its package.json
	Version string `json:"version,omitzero"`
	source.Pin
	Modules []LockedModule `json:"modules"`

	Bundle  bool     `json:"bundle,omitzero"`
	Excess  []string `json:"excess,omitempty"` // what its patch does besides mounting its plugins
	Trusted bool     `json:"trusted,omitzero"` // The user has accepted that.
}

// LockedModule is one installed file.
type LockedModule struct {
	Name   string   `json:"name"`
	Entry  string   `json:"entry,omitzero"` // in its bundle
	Hash   string   `json:"hash"`
	Rows   []string `json:"rows"`
	Asked  []string `json:"asked,omitempty"`
	Grants []string `json:"grants,omitempty"`
}

// Module returns the record of the module with a name, or else the zero value.
func (l Locked) Module(name string) LockedModule {
	if at := slices.IndexFunc(l.Modules, func(module LockedModule) bool { return module.Name == name }); at >= 0 {
		return l.Modules[at]
	}
	return LockedModule{}
}

type lockFile struct {
	Format  int      `json:"lockfileVersion"`
	Plugins []Locked `json:"plugins"`
}

// LockFile returns the path of the home's lock file, which is for all of its profiles.
func (m Manager) LockFile() string { return m.Info.HomePath("plugins.lock") }

// Lock returns the records in the home's lock file.
func (m Manager) Lock() ([]Locked, error) {
	records, err := ReadLock(m.LockFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return records, err
}

// ReadLock reads a lock file, which may be someone else's.
func ReadLock(file string) ([]Locked, error) {
	data, err := text.ReadFile(file)
	if err != nil {
		return nil, err
	}
	lock, err := jsonx.Decode[lockFile](data)
	if err != nil {
		return nil, fmt.Errorf("%s is not a lock file of dsh: %w", file, err)
	}
	if lock.Format != lockFormat {
		return nil, fmt.Errorf("%s has lockfileVersion %d, and this dsh reads %d", file, lock.Format, lockFormat)
	}
	for _, record := range lock.Plugins {
		if err := CheckProfile(record.Profile); err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		names := []string{record.Name}
		for _, module := range record.Modules {
			names = append(names, module.Name)
		}
		if at := slices.IndexFunc(names, func(name string) bool { return !loader.IsName(name) }); at >= 0 {
			return nil, fmt.Errorf("%s: %.80q cannot be the name of a plugin", file, names[at])
		}
	}
	return lock.Plugins, nil
}

// relock replaces the record with a name by the given ones.
func (m Manager) relock(t *transaction, name string, with ...Locked) {
	records, err := m.Lock()
	t.fail(err)
	others := slices.DeleteFunc(slices.Clone(records), func(l Locked) bool {
		return l.Name == name && l.Profile == m.profile()
	})
	if len(others) == len(records) && len(with) == 0 {
		return
	}
	records = slices.SortedFunc(slices.Values(append(others, with...)), func(a, b Locked) int {
		return cmp.Or(cmp.Compare(a.Profile, b.Profile), cmp.Compare(a.Name, b.Name))
	})
	t.write(throughLinks(m.LockFile()), append(jsonx.Pretty(jsonx.Must(lockFile{lockFormat, records})), '\n'))
}

// lockGrants keeps a grant that has been revoked from coming back with the next sync.
func (m Manager) lockGrants(row loader.RowStatus, grants []string) error {
	return m.transact(func(t *transaction) error {
		record, _ := m.Find(row.Name) // A row needs no record.
		for i, module := range record.Modules {
			if module.Hash != "" && slices.Contains(module.Rows, row.ID) {
				record.Modules[i].Grants = Union(grants)
				m.relock(t, record.Name, record)
			}
		}
		return nil
	})
}

// Find returns the record of what is installed under a name: its own, its package's, or that of
// one of its plugins or rows. A file that was dropped in gets a record with no source and no hash.
func (m Manager) Find(name string) (Locked, error) {
	records, err := m.Lock()
	if err != nil {
		return Locked{}, err
	}
	hasRow := func(module LockedModule) bool { return slices.Contains(module.Rows, name) }
	for _, test := range []func(Locked) bool{
		func(l Locked) bool { return l.Name == name || l.Module(name).Name != "" },
		func(l Locked) bool {
			return !m.Installed(name) && (l.Package == name || l.Source == name || slices.ContainsFunc(l.Modules, hasRow))
		},
	} {
		if at := slices.IndexFunc(records, func(l Locked) bool { return l.Profile == m.profile() && test(l) }); at >= 0 {
			return records[at], nil
		}
	}
	if m.Installed(name) {
		module := LockedModule{Name: name, Rows: []string{name}}
		return Locked{Name: name, Profile: m.profile(), Modules: []LockedModule{module}}, nil
	}
	elsewhere := m.profilesWith(name)
	for _, record := range records {
		if record.Name == name || record.Package == name {
			elsewhere = append(elsewhere, record.Profile)
		}
	}
	if len(elsewhere) > 0 {
		return Locked{}, installedElsewhere.Errorf("%s is installed %s", name, scopeOf(elsewhere[0]))
	}
	return Locked{}, NotInstalled.Errorf("there is no plugin %s in %s", name, m.Dir())
}

// InPlace reports whether the files that a record lists are installed.
func (m Manager) InPlace(record Locked) bool {
	differs := func(module LockedModule) bool {
		data, err := os.ReadFile(m.File(module.Name))
		return err != nil || wasm.Hash(data) != module.Hash
	}
	return record.Bundle == exists(m.bundleFile(record.Name)) && !slices.ContainsFunc(record.Modules, differs)
}
