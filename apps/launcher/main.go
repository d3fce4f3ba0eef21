// Package launcher is the dsh program: it reads the flags, composes a profile's rows, boots
// them and hands over to the profile's front end. Call [Main] to make a dsh with native
// plugins of your own.
package launcher

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/bridge/jsplugin"
	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/host/launch/suspend"
	"github.com/dsh-go/dsh/ctxsvc/workspace/remote"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/guard"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// Version is the release of dsh.
const Version = "0.3.2"

// Main runs dsh with extra native plugins, as [New] describes, and exits. Call it first in
// main: dsh starts its own file again for its child processes.
func Main(extra ...plugin.Definition) {
	ServeIfChild()
	delayFirstCollection()
	cordis.ReserveStack()
	l, err := New(extra...)
	if err == nil {
		err = l.Execute(l.Command())
	}
	os.Exit(apps.Report(os.Stderr, err))
}

// ServeIfChild does not return in the processes that dsh starts from its own file to keep
// risky work away from itself. A program or test that boots plugins without [Main] calls it
// first.
func ServeIfChild() {
	script.ServeIfWorker()
	jsplugin.ServeIfWorker()
	wasm.ServeIfCompiler()
	subprocesslocal.ServeIfHelper()
	guard.ServeIfHelper()
	remote.ServeIfFarEnd(Version, onEveryMachine)
}

// Execute runs root, which is from [Launcher.Command], on the arguments of the process. It
// takes over the process's signals, so call it once.
func (l *Launcher) Execute(root *cobra.Command) error {
	l.suspension = suspend.Watch()
	root.SetArgs(separate(root, os.Args[1:]))
	return root.ExecuteContext(onSignals())
}

// onSignals returns a context that the first SIGINT or SIGTERM ends. A second, or
// a shutdown that takes too long, ends the process.
func onSignals() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		last := <-signals
		cancel(launch.Signalled(last.(syscall.Signal)))
		select {
		case last = <-signals:
		case <-time.After(shutdownLimit):
		}
		os.Exit(launch.Signalled(last.(syscall.Signal)).ExitCode())
	}()
	return ctx
}
