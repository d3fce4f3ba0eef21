package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
)

const devStartLimit = 2 * time.Minute

func devCommand(launcher apps.Launcher, flags *Flags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Start a Temporal server and two workers on this machine",
		Long: `Start Temporal's development server on loopback, an exchange and two workers, and print
the command that sends children to them. It needs the program temporal. Its state is
in the folder cluster of dsh's home, so runs can be resumed after it has been stopped.`,
		Args: cobra.NoArgs,
	}
	port := cmd.Flags().Uint16("port", 7233, "the server's `PORT`; 0 for any that is free")
	return works(cmd, launcher, flags, func(c *cordis.Context, config config, slots int) (err error) {
		if flags.given.Address != "" {
			return errors.New("dev starts a server of its own: give --port, or use dsh-cluster worker --temporal")
		}
		if config.Address, err = freeAddress(*port); err != nil {
			return err
		}
		ctx, stop := context.WithCancelCause(cmd.Context())
		defer stop(nil)
		config.Namespace = cmp.Or(config.Namespace, "default")
		stopServer, err := startDevServer(ctx, c, config, stop)
		if err != nil {
			return err
		}
		defer stopServer()
		if config.Exchange == "" {
			info := launch.Key.Use(c)
			config.Exchange = info.HomePath("cluster", "exchange.git")
			if _, err := newGit(info).run(ctx, nil, "init", "--quiet", "--bare", config.Exchange); err != nil {
				return err
			}
		}
		if err := awaitServer(ctx, c, config); err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), config.command(), "workflow run FILE")
		if err := serve(ctx, c, config, slots, "dev-1", "dev-2"); err != nil || cmd.Context().Err() != nil {
			return err
		}
		return context.Cause(ctx)
	})
}

// freeAddress fails if the port is taken, since the workers would then serve somebody else's server.
func freeAddress(port uint16) (string, error) {
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return "", fmt.Errorf("%w: choose another with --port", err)
	}
	return listener.Addr().String(), listener.Close()
}

// startDevServer calls ended when the server has gone. The server outlives ctx, so that workers can stop first.
func startDevServer(ctx context.Context, c *cordis.Context, config config, ended func(error)) (stop func(), _ error) {
	processes, err := apps.Need(c, subprocess.Key)
	if err != nil {
		return nil, err
	}
	program, err := processes.LookPath("temporal")
	if err != nil {
		return nil, errors.New("dev needs the program temporal in PATH: install Temporal's CLI, " +
			"which is temporalio-cli on conda-forge and temporal in Homebrew")
	}
	dir := launch.Key.Use(c).HomePath("cluster")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	host, port, _ := net.SplitHostPort(config.Address)
	stderr := subprocess.Tail{Limit: 2000}
	life, kill := context.WithCancel(context.WithoutCancel(ctx))
	server, err := processes.Spawn(life, subprocess.Spec{Stderr: &stderr, Grace: time.Second, Argv: []string{
		program, "server", "start-dev", "--headless", "--ip", host, "--port", port,
		"--namespace", config.Namespace, "--db-filename", dir + "/temporal.db",
	}})
	if err != nil {
		kill()
		return nil, err
	}
	go func() {
		_, _ = server.Wait() // Its last words say more than its exit code.
		ended(fmt.Errorf("the Temporal server ended: %s", text.Line(stderr.String(), 2000)))
	}()
	return func() {
		kill()
		_, _ = server.Wait()
	}, nil
}

func awaitServer(ctx context.Context, c *cordis.Context, config config) error {
	for began := time.Now(); ; {
		server, err := dial(ctx, c, config)
		switch {
		case err == nil:
			server.Close()
			return nil
		case time.Since(began) > devStartLimit:
			return err
		case !sleep(ctx, 200*time.Millisecond):
			return context.Cause(ctx)
		}
	}
}
