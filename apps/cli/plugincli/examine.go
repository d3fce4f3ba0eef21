package plugincli

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/internal/guestbuild"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// nameOf returns the name of the plugin in a module's file or a project's directory.
func nameOf(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	return wasm.NameOf(path)
}

// examine reads a module, or builds a project, and has it describe itself.
func examine(cmd *cobra.Command, m manage.Manager, path, name string) (*manage.Candidate, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	file := path
	if info.IsDir() {
		scratch, err := os.MkdirTemp("", "dsh-build-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(scratch)
		if file, err = guestbuild.Project(cmd.Context(), path, scratch, cmd.ErrOrStderr()); err != nil {
			return nil, err
		}
	}
	// Opening it first refuses a pipe, or a file that is too large, before it is read.
	if _, err := m.Options.Host.Open(file); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	c, err := m.Examine(name, data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}
