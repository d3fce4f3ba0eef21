package manage

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// Candidate is a module that has described itself, and is not installed.
type Candidate struct {
	Name      string
	Hash      string
	Data      []byte
	Manifest  *abi.Manifest
	Wanted    []string // the grants that it asks for
	Held      []string // those that the rows of its name have now, in any profile
	Inherited []string // those of them that it cannot be installed without
	Unready   error    // why it refuses the config that it would get
}

// Examine runs a module with no grants, only to learn what it is. That leaves no trace in the home.
func (m Manager) Examine(name string, data []byte) (*Candidate, error) {
	c := &Candidate{Name: name, Hash: wasm.Hash(data), Data: data}
	rows := m.rowsAnywhere(name)
	var config json.RawMessage
	if len(rows) > 0 {
		config, _ = rows[0].Config.JSON(nil) // One with expressions is tried in the rehearsal.
	}
	c.Held = m.grantsOf(name, rows)
	// Only the row that is named after the plugin is ours to change.
	c.Inherited = m.grantsOf(name, slices.DeleteFunc(rows, func(row *compose.Row) bool { return row.ID == name }))
	err := c.stage(func(file string) error {
		host := m.Options.Host.Elsewhere(filepath.Dir(file))
		defer host.Close()
		return c.describe(host, file, config)
	})
	return c, err
}

// stage calls use with a file that holds the module, and that no dsh watches.
func (c *Candidate) stage(use func(file string) error) error {
	dir, err := os.MkdirTemp("", "dsh-plugin-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, c.Name+".wasm")
	if err := os.WriteFile(file, c.Data, 0o600); err != nil {
		return err
	}
	return use(file)
}

func (c *Candidate) describe(host *wasm.Host, file string, config json.RawMessage) error {
	module, err := host.Open(file)
	if err != nil {
		return err
	}
	version, err := host.Prepare(module, config, wasm.Policy{}, false)
	if version == nil {
		return err
	}
	if errors.As(err, new(wasm.ConfigError)) {
		c.Unready = err
	}
	c.Manifest, c.Wanted = version.Manifest, Wanted(c.Name, version.Manifest)
	if err := CheckGrants(c.Wanted); err != nil || c.Unready != nil {
		return err
	}
	if _, err := host.Prepare(module, config, wasm.Policy{Grants: c.Wanted}, false); err != nil {
		return fault.Code("PLUGIN_CANNOT_START").Errorf("%s cannot start: %w", c.Name, err)
	}
	return nil
}

// Wanted lists the grants that a manifest asks for when its file has this name.
func Wanted(name string, manifest *abi.Manifest) []string {
	installed := *manifest
	installed.Name = name // The host knows a plugin by its file.
	return bridge.Wanted(&installed)
}

// Adds describes each of the registrations on one line, but for the grants that it wants.
func (c *Candidate) Adds() (lines []string) {
	for _, registration := range c.Manifest.Registrations {
		if registration.Method == string(wire.WantGrant) {
			continue
		}
		spec, _ := jsonx.Decode[struct {
			Name        string `json:"name"`
			Description string `json:"description"`
		}](registration.Payload)
		summary := spec.Name
		if spec.Description != "" {
			summary += ": " + text.Line(spec.Description, 100)
		} else if summary == "" {
			summary = text.Line(string(registration.Payload), 100)
		}
		lines = append(lines, text.Line(registration.Method+" "+summary, 400))
	}
	return lines
}
