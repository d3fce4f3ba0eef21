// Package launch defines what the launcher gives to plugins, and what a front
// end gives back to it.
package launch

import (
	"context"
	"io"
	"path/filepath"

	"github.com/dsh-go/dsh/runtime/cordis"
)

// Key is the service that the launcher provides before any row is mounted.
const Key cordis.Key[*Info] = "launch"

// AppKey is the service that a front end provides. A profile without one stays
// up until it is signalled.
const AppKey cordis.Key[App] = "app"

// App is a front end. The launcher calls it once the tree has settled, with the
// arguments that it did not take itself, and exits with the code that it returns.
type App func(ctx context.Context, args []string) (exitCode int)

// Info describes this run of dsh.
type Info struct {
	Version    string
	Profile    string
	Home       string   // absolute
	Cwd        string   // the directory that dsh was started in
	PluginDirs []string // every directory that code is loaded from
	PatchFiles []string // every patch file that is applied, existing or not
	Env        *Env

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// HomePath joins segments to the home directory.
func (i *Info) HomePath(segments ...string) string {
	return filepath.Join(append([]string{i.Home}, segments...)...)
}
