// Package launch defines what the launcher gives to plugins, and what a front
// end gives back to it.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/dsh-go/dsh/ctxsvc/host/launch/suspend"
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

// Signalled is why an app's context ended, when a signal ended it.
type Signalled syscall.Signal

func (s Signalled) Error() string { return "stopped by a signal (" + syscall.Signal(s).String() + ")" }

// ExitCode is what a shell expects of work that this signal cut short.
func (s Signalled) ExitCode() int { return 128 + int(s) }

// ServerExitCode is the exit code of a server whose context has ended. SIGTERM is
// the ordinary way to stop one.
func ServerExitCode(ctx context.Context) int {
	if signalled, ok := errors.AsType[Signalled](context.Cause(ctx)); ok && signalled != Signalled(syscall.SIGTERM) {
		return signalled.ExitCode()
	}
	return 0
}

// Exit is the error of a command that has said all it has to, and wants this exit code.
type Exit int

func (e Exit) Error() string { return fmt.Sprint("exit code ", int(e)) }

// Info describes this run of dsh.
type Info struct {
	Version    string
	Profile    string
	Home       string   // absolute
	Cwd        string   // the directory that dsh was started in
	PluginDirs []string // every directory that code is loaded from
	PatchFiles []string // those given on the command line
	AddedDirs  []string // writable besides the workspace
	Env        *Env

	// Remote is the HOST:DIR that the command line gave, if any. See [Info.Place].
	Remote string
	remote atomic.Pointer[string]

	// Permission is the preset that the command line gives new sessions, and resumed ones if PermissionOnResume.
	Permission         string
	PermissionOnResume bool

	Stdin          io.Reader
	Stdout, Stderr io.Writer

	// Suspension puts Ctrl-Z off while a lock is held that other processes need. It may be nil.
	Suspension *suspend.Guard
	// Signals ends when a signal asks dsh to stop. It may be nil: use [Info.Context].
	Signals context.Context
}

// Context ends when a signal asks dsh to stop.
func (i *Info) Context() context.Context { return cmp.Or(i.Signals, context.Background()) }

// HomePath joins segments to the home directory.
func (i *Info) HomePath(segments ...string) string {
	return filepath.Join(append([]string{i.Home}, segments...)...)
}
