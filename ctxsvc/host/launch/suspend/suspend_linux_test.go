package suspend

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// TestChild presses Ctrl-Z on itself during a hold, and says how far it gets.
func TestChild(t *testing.T) {
	if os.Getenv("SUSPEND_CHILD") == "" {
		t.Skip("run by another test")
	}
	// A caught signal has its default action again after exec, even if it began ignored.
	if os.Getenv("SUSPEND_CHILD") == "1" {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGTSTP)
		t.Setenv("SUSPEND_CHILD", "2")
		require.NoError(t, syscall.Exec(os.Args[0], os.Args, os.Environ()))
	}
	g := Watch()
	require.NotNil(t, g)
	release := g.Hold()
	require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGTSTP))
	for due := false; !due; time.Sleep(time.Millisecond) {
		g.change(func() { due = g.due })
	}
	fmt.Println("holding")
	release()
	fmt.Println("continued")
}

func TestCtrlZTakesEffectWhenTheHoldEnds(t *testing.T) {
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestChild$")
	child.Env = append(os.Environ(), "SUSPEND_CHILD=1")
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // as a shell starts a job
	out, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	lines := bufio.NewScanner(out)
	lines.Scan()
	require.Equal(t, "holding", lines.Text())
	var status syscall.WaitStatus
	_, err = syscall.Wait4(child.Process.Pid, &status, syscall.WUNTRACED, nil)
	require.NoError(t, err)
	require.Equal(t, syscall.SIGTSTP, status.StopSignal())
	require.NoError(t, child.Process.Signal(syscall.SIGCONT))
	lines.Scan()
	require.Equal(t, "continued", lines.Text())
	require.NoError(t, child.Wait())
}
