package sandboxlocal_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/dshtest"
)

// dial starts a confined script from a spec that has been through JSON. until reads up to a text.
func (w *world) dial(script string, terminal *subprocess.Size) (conn *subprocess.Conn, until func(string) string) {
	policy := dshtest.Service(w.Tree, sandbox.PolicyKey).Resolve(nil)
	confinement, err := dshtest.Service(w.Tree, sandbox.Key).Confine([]string{"bash", "-c", script}, policy)
	require.NoError(w.t, err)
	data, err := json.Marshal(subprocess.Spec{Argv: confinement.Argv, Isolation: confinement.Isolation, Terminal: terminal})
	require.NoError(w.t, err)
	var spec subprocess.Spec
	require.NoError(w.t, json.Unmarshal(data, &spec))
	conn, err = subprocess.Dial(w.t.Context(), dshtest.Service(w.Tree, subprocess.Key), spec)
	require.NoError(w.t, err)
	w.t.Cleanup(func() { conn.Close() })
	require.NoError(w.t, conn.Output.SetDeadline(time.Now().Add(dshtest.Timeout)))
	output := bufio.NewReader(conn)
	return conn, func(text string) (seen string) {
		for !strings.HasSuffix(seen, text) {
			next, _, err := output.ReadRune()
			require.NoError(w.t, err, "%q lacks %q", seen, text)
			seen += string(next)
		}
		return seen
	}
}

func TestAConfinedProgramOnATerminal(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		w := newWorld(t, backend, sandbox.WorkspaceWrite, outsideTemp(t), "home")
		conn, until := w.dial(`stty size; echo a >/dev/tty; echo b >/dev/stdout; echo c >$(tty); touch ../out; echo ready
			trap 'stty size; echo resized; done=1' WINCH; echo trapped; until [ "$done" ]; do sleep 0.01; done
			read key; echo "got $key"`, // A read with a time limit drops what it takes just as that ends.
			&subprocess.Size{Rows: 30, Columns: 100})
		assert.Regexp(t, `^30 100\r\na\r\nb\r\nc\r\ntouch: `, until("trapped\r\n"))
		assert.NoFileExists(t, w.root+"/out")
		require.NoError(t, conn.Resize(subprocess.Size{Rows: 10, Columns: 40}))
		assert.Equal(t, "10 40\r\nresized\r\n", until("resized\r\n"))
		assert.ErrorContains(t, conn.Resize(subprocess.Size{}), "0 rows")
		fmt.Fprint(conn, "y\n")
		until("got y")
		_, err := io.ReadAll(conn)
		require.NoError(t, err)
		exit, err := conn.Wait()
		require.NoError(t, err)
		assert.Equal(t, subprocess.Exit{}, exit)
		assert.ErrorContains(t, conn.Signal("SIGINT"), "has ended")
	})
}

func TestASignalOnATerminalReachesOnlyTheForegroundJob(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		w := newWorld(t, backend, sandbox.ReadOnly, outsideTemp(t), "home")
		conn, until := w.dial("exec bash --norc -i", &subprocess.Size{Rows: 24, Columns: 80})
		for status, send := range map[string]func(){
			"137": func() { require.NoError(t, conn.Signal("SIGKILL")) },
			"130": func() { fmt.Fprint(conn, "\x03") },
		} {
			fmt.Fprintln(conn, `sh -c 'echo run""ning; exec sleep 300'`)
			until("running")
			send()
			fmt.Fprintln(conn, "echo status $?")
			until("status " + status)
		}
		// Bash itself puts off a hang-up that comes just as it goes back to its prompt.
		fmt.Fprintln(conn, `exec sh -c 'trap "" TERM; echo wait""ing; exec sleep 300'`)
		until("waiting")
		conn.Terminate()
		exit, err := conn.Wait()
		require.NoError(t, err)
		assert.Equal(t, "SIGHUP", exit.Signal)
	})
}

func TestSignalsWithoutATerminal(t *testing.T) {
	eachBackend(t, func(t *testing.T, backend string) {
		w := newWorld(t, backend, sandbox.ReadOnly, outsideTemp(t), "home")
		conn, until := w.dial(`trap 'exit 7' USR1; echo ready; while :; do sleep 0.05; done`, nil)
		until("ready")
		assert.ErrorContains(t, conn.Resize(subprocess.Size{Rows: 1, Columns: 1}), "no terminal")
		assert.ErrorContains(t, conn.Signal("SIGNOPE"), "no signal")
		require.NoError(t, conn.Signal("SIGUSR1"))
		exit, err := conn.Wait()
		require.NoError(t, err)
		assert.Equal(t, subprocess.Exit{Code: 7}, exit)
	})
}
