package subprocesslocal_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestMain(m *testing.M) {
	subprocesslocal.ServeIfHelper()
	m.Run()
}

func boot(t *testing.T, options dshtest.Options) (*dshtest.Tree, subprocess.Service) {
	options.Plugins = []plugin.Definition{subprocesslocal.Plugin()}
	tree := dshtest.Boot(t, options)
	return tree, dshtest.Service(tree, subprocess.Key)
}

func sh(script string) []string { return []string{"bash", "-c", script} }

func output(t *testing.T, service subprocess.Service, spec subprocess.Spec) string {
	var stdout strings.Builder
	spec.Stdout = &stdout
	process, err := service.Spawn(t.Context(), spec)
	if assert.NoError(t, err) {
		_, err = process.Wait()
		assert.NoError(t, err)
	}
	return stdout.String()
}

func TestEnvironment(t *testing.T) {
	home, project, linked := t.TempDir(), t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(home, ".env"), []byte("FROM_HOME=leak\n"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(project, ".env"), []byte("FROM_PROJECT=1\nDB_PASSWORD=leak\n"), 0o600))
	require.NoError(t, os.Symlink(filepath.Join(home, ".env"), filepath.Join(linked, ".env")))
	for _, cwd := range []string{project, home, linked} {
		tree, service := boot(t, dshtest.Options{Home: home, Cwd: cwd, Env: []string{"my_token=leak", "DSH_X=leak", "LATIN=caf\xe9"}})
		env := output(t, service, subprocess.Spec{Argv: []string{"env"}, Env: map[string]string{"GIVEN_KEY": "1"}})
		assert.NotContains(t, env, "leak")
		assert.Contains(t, env, "LATIN=caf\xe9\n")
		assert.Contains(t, env, "GIVEN_KEY=1\n")
		assert.NotContains(t, env, "FROM_PROJECT")
		tree.Close()
	}
}

func TestManyAtOnce(t *testing.T) {
	_, service := boot(t, dshtest.Options{})
	var running sync.WaitGroup
	for i := range 40 {
		running.Go(func() {
			input := strings.Repeat(fmt.Sprintln(i), 30_000)
			assert.Equal(t, input, output(t, service, subprocess.Spec{Argv: []string{"cat"}, Stdin: strings.NewReader(input), Grace: dshtest.Timeout}))
		})
	}
	running.Wait()
}

func TestWhatCannotStart(t *testing.T) {
	_, service := boot(t, dshtest.Options{})
	for want, spec := range map[string]subprocess.Spec{
		"no program":      {},
		"no-such-program": {Argv: []string{"no-such-program"}},
		"/no/such/dir":    {Argv: sh(""), Dir: "/no/such/dir"},
		"NUL":             {Argv: sh("echo \x00")},
		"too long":        {Argv: sh(strings.Repeat(" ", 3<<20))},
	} {
		_, err := service.Spawn(t.Context(), spec)
		assert.ErrorIs(t, err, subprocess.SpawnFailed)
		assert.ErrorContains(t, err, want)
	}
	broken := subprocess.Isolation{Wrapper: []string{"/bin/sh", "-c", "echo no namespaces >&2"}}
	_, err := service.Spawn(t.Context(), subprocess.Spec{Argv: sh(""), Isolation: broken})
	assert.ErrorIs(t, err, subprocess.IsolationFailed)
}

func TestDial(t *testing.T) {
	_, service := boot(t, dshtest.Options{})
	conn, err := subprocess.Dial(t.Context(), service, subprocess.Spec{Argv: []string{"cat"}})
	require.NoError(t, err)
	fmt.Fprintln(conn, "ping")
	reply, err := bufio.NewReader(conn).ReadString('\n')
	require.NoError(t, err)
	assert.Equal(t, "ping\n", reply)
	assert.NoError(t, conn.Close())
}

// stubborn starts a program that ignores SIGTERM and has a child in another
// group. gone waits until neither holds the pipe.
func stubborn(ctx context.Context, t *testing.T, service subprocess.Service) (process subprocess.Process, gone func()) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer w.Close()
	require.NoError(t, r.SetReadDeadline(time.Now().Add(dshtest.Timeout)))
	process, err = service.Spawn(ctx, subprocess.Spec{Argv: sh("trap '' TERM; set -m; sleep 300 & echo; wait"), Stdout: w, Grace: 20 * time.Millisecond})
	require.NoError(t, err)
	_, err = r.Read(make([]byte, 1))
	require.NoError(t, err)
	return process, func() {
		defer r.Close()
		_, err := io.ReadAll(r)
		assert.NoError(t, err)
	}
}

func TestTermination(t *testing.T) {
	tree, service := boot(t, dshtest.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	process, gone := stubborn(ctx, t, service)
	_, otherGone := stubborn(t.Context(), t, service)
	cancel()
	exit, err := process.Wait()
	require.NoError(t, err)
	assert.Equal(t, subprocess.Exit{Code: -1, Signal: "SIGKILL", Terminated: true}, exit)
	gone()

	tree.Close()
	otherGone()
	_, err = service.Spawn(t.Context(), subprocess.Spec{Argv: sh("")})
	assert.ErrorContains(t, err, "unloading")
}

func TestAKeeperThatDiesIsReplaced(t *testing.T) {
	_, service := boot(t, dshtest.Options{})
	conn, err := subprocess.Dial(t.Context(), service, subprocess.Spec{Argv: sh("read; kill -9 $PPID")})
	require.NoError(t, err)
	defer conn.Close()
	fmt.Fprintln(conn)
	_, err = conn.Wait()
	assert.ErrorContains(t, err, "lost track")
	assert.Equal(t, "again\n", output(t, service, subprocess.Spec{Argv: sh("echo again")}))
}
