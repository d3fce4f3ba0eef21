package script_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func proc(pid int, name string) string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, name))
	return string(data)
}

func workersOf(parent int) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, _ := strconv.Atoi(entry.Name())
		if strings.Contains(proc(pid, "status"), fmt.Sprintf("\nPPid:\t%d\n", parent)) && strings.HasPrefix(proc(pid, "cmdline"), "dsh-script-worker") {
			pids = append(pids, pid)
		}
	}
	return pids
}

func TestWorkerIsConfinedReusedAndReplaced(t *testing.T) {
	pool := newPool(t, 512)
	runTwice := func() []int {
		for range 2 {
			_, err := run(t.Context(), pool, newJob("return 1"))
			require.NoError(t, err)
		}
		return workersOf(os.Getpid())
	}
	require.Empty(t, workersOf(os.Getpid()))
	workers := runTwice()
	require.Len(t, workers, 1)
	assert.Empty(t, proc(workers[0], "environ"))
	assert.Regexp(t, `Max data size +\d+`, proc(workers[0], "limits"))
	if version, _ := ll.LandlockGetABIVersion(); version > 0 {
		assert.Contains(t, proc(workers[0], "status"), "NoNewPrivs:\t1", "entering Landlock sets it")
	}
	assert.Equal(t, workers, runTwice())

	require.NoError(t, syscall.Kill(workers[0], syscall.SIGKILL))
	assert.NotEqual(t, workers, runTwice())
	pool.Close()
	assert.Empty(t, workersOf(os.Getpid()))
}

func TestWorkerNeedsNoFileAndDiesWithItsParent(t *testing.T) {
	if copied := os.Getenv("SCRIPT_TEST_COPY"); copied != "" {
		require.NoError(t, os.Remove(copied))
		job := newJob("console.log('running');" + backtrack)
		job.Log = func(text string) { fmt.Println(text) }
		_, err := run(t.Context(), newPool(t, 512), job)
		require.NoError(t, err)
		return
	}
	binary, err := os.ReadFile("/proc/self/exe")
	require.NoError(t, err)
	copied := filepath.Join(t.TempDir(), "host")
	require.NoError(t, os.WriteFile(copied, binary, 0o700))
	host := exec.CommandContext(t.Context(), copied, "-test.run=^"+t.Name()+"$")
	host.Env = append(os.Environ(), "SCRIPT_TEST_COPY="+copied)
	out, err := host.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, host.Start())
	line, _ := bufio.NewReader(out).ReadString('\n')
	require.Equal(t, "running\n", line)
	workers := workersOf(host.Process.Pid)
	require.Len(t, workers, 1)

	require.NoError(t, host.Process.Kill())
	_ = host.Wait()
	assert.Eventually(t, func() bool { return proc(workers[0], "cmdline") == "" }, 30*time.Second, 5*time.Millisecond)
}
