package session_test

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
)

// TestChild is the other process of the tests below. It reports the length of
// its log after each append.
func TestChild(t *testing.T) {
	role, id, ok := strings.Cut(os.Getenv("SESSION_CHILD"), " ")
	if !ok {
		t.Skip("run by other tests")
	}
	_, sessions := boot(t, os.Getenv("SESSION_PROVIDER"), os.Getenv("SESSION_HOME"))
	if role == "race" {
		_, _ = io.ReadAll(os.Stdin) // all start when it closes
	}
	writer, err := sessions.Store().Acquire(id)
	require.NoError(t, err)
	header, events := session.Header{ID: id}, childEvents()
	for i := range events {
		if role == "full" && i == 10 {
			fillDisk(t, writer, header, i)
		}
		require.NoError(t, writer.Append(header, events[i:i+1], i == len(events)-1))
		fmt.Println(i + 1)
	}
	_, _ = io.ReadAll(os.Stdin)
}

func childEvents() []session.Event { return sessiontest.Random(3, 3).Events }

func fillDisk(t *testing.T, writer session.Writer, header session.Header, seq int) {
	var usual syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 400 << 10, Max: usual.Max}))
	noise := make([]byte, 500<<10)
	rand.Read(noise)
	require.Error(t, writer.Append(header, []session.Event{{Type: "x/y", Seq: seq, Data: fmt.Appendf(nil, `"%x"`, noise)}}, false))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))
}

func child(t *testing.T, home, role, id string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestChild$")
	cmd.Env = append(os.Environ(), "SESSION_CHILD="+role+" "+id, "SESSION_HOME="+home, "SESSION_PROVIDER="+path.Base(t.Name()), "GORACE=atexit_sleep_ms=0")
	return cmd
}

func TestEightProcessesShareANewHome(t *testing.T) {
	eachStore(t, func(t *testing.T, home string, open func() session.Store) {
		gate, start, err := os.Pipe()
		require.NoError(t, err)
		defer gate.Close()
		var children []*exec.Cmd
		for n := range 8 {
			cmd := child(t, home, "race", fmt.Sprint(n))
			cmd.Stdin, cmd.Stdout = gate, new(strings.Builder)
			require.NoError(t, cmd.Start())
			children = append(children, cmd)
		}
		start.Close()
		for n, cmd := range children {
			require.NoError(t, cmd.Wait(), "%s", cmd.Stdout)
			assert.Equal(t, childEvents(), stored(t, open(), fmt.Sprint(n)))
		}
	})
}

func TestKilledProcessLosesNothingAndFreesItsLease(t *testing.T) {
	eachStore(t, func(t *testing.T, home string, open func() session.Store) {
		for _, after := range []int{1, 9, 30} {
			id := fmt.Sprint(after)
			cmd := child(t, home, "victim", id)
			_, err := cmd.StdinPipe()
			require.NoError(t, err)
			out, err := cmd.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())
			for lines := bufio.NewScanner(out); lines.Text() != id; {
				require.True(t, lines.Scan())
			}
			store := open()
			_, err = store.Acquire(id)
			require.ErrorIs(t, err, session.Locked)
			require.NoError(t, cmd.Process.Kill())
			require.Error(t, cmd.Wait())

			kept := len(stored(t, store, id))
			require.GreaterOrEqual(t, kept, after)
			sessiontest.Put(t, store, session.Header{ID: id}, childEvents()[kept:])
			assert.Equal(t, childEvents(), stored(t, store, id))
		}
	})
}

func TestFullDiskFailsTheAppendAndDamagesNothing(t *testing.T) {
	eachStore(t, func(t *testing.T, home string, open func() session.Store) {
		output, err := child(t, home, "full", "a").CombinedOutput()
		require.NoError(t, err, "%s", output)
		assert.Equal(t, childEvents(), stored(t, open(), "a"))
	})
}
