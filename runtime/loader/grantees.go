package loader

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// Stranger is the code of a module that has taken the file name of another plugin, and so gets none of its grants.
const Stranger fault.Code = "PLUGIN_STRANGER"

// grantee is the plugin that the grants for a file's name were given to.
type grantee struct {
	Name   string   `json:"name,omitzero"`
	Offers []string `json:"offers,omitempty"` // These tell apart plugins that have no name.
	Hooks  []string `json:"hooks,omitempty"`  // And these do if they offer nothing by name, as a guard does not.
	// Accepted is the hash of the module that was last installed. It holds even if a dsh that still
	// runs the one before has noted that again.
	Accepted string `json:"accepted,omitzero"`
}

func granteeOf(manifest *abi.Manifest) (g grantee) {
	if manifest.Name != wasm.Unnamed {
		g.Name = manifest.Name
	}
	for _, registration := range manifest.Registrations {
		if spec, _ := jsonx.Decode[grantee](registration.Payload); spec.Name != "" {
			g.Offers = append(g.Offers, spec.Name)
		} else if !slices.Contains(g.Hooks, registration.Method) {
			g.Hooks = append(g.Hooks, registration.Method)
		}
	}
	return g
}

func (g grantee) mayBecome(next grantee) bool {
	switch {
	case g.Name != "":
		return g.Name == next.Name
	case len(g.Offers) > 0:
		return slices.ContainsFunc(g.Offers, func(name string) bool { return slices.Contains(next.Offers, name) })
	}
	isLost := func(method string) bool { return !slices.Contains(next.Hooks, method) }
	return next.Name == "" && !slices.ContainsFunc(g.Hooks, isLost)
}

func (g grantee) String() string {
	return cmp.Or(g.Name, strings.Join(g.Offers, ", "), "a plugin with no name")
}

// GranteesFile says, for each plugin's file that has grants, whose they are.
func (o *Options) GranteesFile() string { return filepath.Join(o.Profile.Home, "plugin-grantees.json") }

func (o *Options) grantees() map[string]grantee {
	data, _ := os.ReadFile(o.GranteesFile()) // Without it, grants are for the module that is there.
	return decodeGrantees(data)
}

func decodeGrantees(data []byte) map[string]grantee {
	stored, _ := jsonx.Decode[map[string]grantee](data)
	all := map[string]grantee{}
	maps.Copy(all, stored)
	return all
}

// WithGrantee returns the content of [Options.GranteesFile] with the grants of a name given to a module.
// With a nil manifest they are for whichever comes next.
func WithGrantee(file []byte, name, hash string, manifest *abi.Manifest) []byte {
	all := decodeGrantees(file)
	if manifest != nil {
		g := granteeOf(manifest)
		g.Accepted = hash
		all[name] = g
	} else if delete(all, name); len(all) == 0 {
		return nil
	}
	return jsonx.Must(all)
}

// granteeKey is empty unless the row's module comes from a file and has grants.
func (o *Options) granteeKey(e *entry, module *wasm.Module) string {
	switch {
	case o.Profile.Home == "" || module == nil || module.Path == "" || len(o.grantsOf(e.row)) == 0:
		return ""
	case wasm.IsPluginFile(e.row.Name):
		return o.nameKey(module.Path)
	}
	return e.row.Plugin()
}

// checkGrantee says why a version must not have the grants of its row.
func (l *Loader) checkGrantee(e *entry, version *wasm.Version) error {
	module, key := version.Module, l.options.granteeKey(e, version.Module)
	if key == "" || l.accepted[key] == module.Hash {
		return nil
	}
	held, known := l.options.grantees()[key]
	if shipped := l.options.FindShipped(key).Module; !known && shipped != nil {
		if original, _ := l.options.Host.Prepare(shipped, nil, wasm.Policy{}, false); original != nil {
			held, known = granteeOf(original.Manifest), true
		}
	}
	now := granteeOf(version.Manifest)
	if !known || held.Accepted == module.Hash || held.mayBecome(now) {
		return nil
	}
	return Stranger.Errorf("%s now holds %.80q, so it does not get the grants that were given to %.80q: "+
		"install it with `dsh plugin add` or in the browser app, or give the file a name of its own",
		module.Path, now, held)
}

// noteGrantees remembers the modules that run with grants.
func (l *Loader) noteGrantees() {
	var all map[string]grantee
	changed := false
	for _, e := range l.snapshot() {
		key := l.options.granteeKey(e, e.module)
		if key == "" || e.version == nil || e.withheld != nil {
			continue
		}
		if all == nil {
			all = l.options.grantees()
		}
		was, known := all[key]
		now := granteeOf(e.version.Manifest)
		if now.Accepted = was.Accepted; !known || !bytes.Equal(jsonx.Must(was), jsonx.Must(now)) {
			all[key], changed = now, true
		}
	}
	if changed {
		_ = writeJSON(l.options.GranteesFile(), all) // A home that cannot be written takes no new module either.
	}
}
