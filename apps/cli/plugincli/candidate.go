package plugincli

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/internal/guestbuild"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/compose"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// candidate is a module that has described itself, and is not installed.
type candidate struct {
	name     string
	data     []byte
	manifest *abi.Manifest
	wanted   []string // the grants that it asks for
	unready  error    // why it refuses the config that it would get

	// Its host has a cache of its own, so that looking at a module leaves no trace in the home.
	scratch string
	host    *wasm.Host
	module  *wasm.Module
	config  json.RawMessage
}

// nameOf returns the name of the plugin in a module's file or a project's directory.
func nameOf(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return wasm.NameOf(path)
}

// examine opens a module, or builds a project, and calls use if dsh could load it.
func examine(cmd *cobra.Command, options loader.Options, path, name string, use func(*candidate) error) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	c := &candidate{name: name, config: configOf(options, name)}
	if c.scratch, err = os.MkdirTemp("", "dsh-plugin-"); err != nil {
		return err
	}
	defer os.RemoveAll(c.scratch)
	c.host = options.Host.Elsewhere(c.scratch)
	defer c.host.Close()
	file := path
	if info.IsDir() {
		if file, err = guestbuild.Project(cmd.Context(), path, c.scratch, cmd.ErrOrStderr()); err != nil {
			return err
		}
	}
	if err := c.open(file); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return use(c)
}

func (c *candidate) open(file string) (err error) {
	if c.module, err = c.host.Open(file); err != nil {
		return err
	}
	// What is installed must be what the user was shown.
	if c.data, err = os.ReadFile(file); err != nil || wasm.Hash(c.data) != c.module.Hash {
		return errors.New("it changed while it was being read")
	}
	c.module.Name = c.name
	if err := c.try(nil); c.manifest == nil {
		return err
	}
	installed := *c.manifest
	installed.Name = c.name // The host knows a plugin by its file.
	c.wanted = bridge.Wanted(&installed)
	for _, grant := range c.wanted {
		if _, err := bridge.DescribeGrant(grant); err != nil {
			return fmt.Errorf("it asks for a grant that cannot be given: %w", err)
		}
	}
	return c.try(c.wanted)
}

// try checks that the module could start with these grants, once it has its config.
func (c *candidate) try(grants []string) error {
	version, err := c.host.Prepare(c.module, c.config, wasm.Policy{Grants: grants}, false)
	if version != nil {
		c.manifest = version.Manifest
	}
	if errors.As(err, new(wasm.ConfigError)) {
		c.unready = err
		return nil
	}
	return err
}

// rowsOf returns the rows that would mount a file with this name in the home.
func rowsOf(options loader.Options, name string) ([]*compose.Row, error) {
	layers, err := options.Profile.Read()
	tree, composeErr := options.ComposeWith(layers, map[string]string{name: installedFile(options, name)})
	return tree.Find(func(row *compose.Row) bool { return row.Plugin() == name }), errors.Join(err, composeErr)
}

// configOf returns the config that a plugin would get, unless that takes expressions.
func configOf(options loader.Options, name string) (config json.RawMessage) {
	if rows, _ := rowsOf(options, name); len(rows) > 0 {
		config, _ = rows[0].Config.JSON(nil)
	}
	return config
}
