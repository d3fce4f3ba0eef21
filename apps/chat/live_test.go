package chat_test

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/term"

	"github.com/dsh-go/dsh/dshtest"
)

func TestARunningCommandShowsItsLatestOutput(t *testing.T) {
	const command = `seq 7001 7020; printf '\033]52;c;aGk=\a%d%%\r' 10 90; until [ -e go ]; do sleep 0.02; done`
	w := newWorld(t, bash(command))
	win := open(t, w, "build it")
	win.see("└ 7018", "90%")
	assert.NotContains(t, win.visible(), "10%")
	assert.NotContains(t, win.received(), "\x1b]52")
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "go"), "")
	win.see("nothing more", idle)
	win.press("!echo $((6*7))x; sleep 600" + enter)
	win.see("└ 42x")
	win.press(escape)
	win.see("✗ stopped")
}

func TestTheTerminalIsRestoredAfterACrash(t *testing.T) {
	// As after a panic, nothing deferred runs.
	for signal, code := range map[syscall.Signal]int{syscall.SIGABRT: 2, syscall.SIGKILL: -1} {
		win := open(t, newWorld(t))
		win.see("workspace-write")
		raw, err := term.GetState(int(win.keyboard.Fd()))
		require.NoError(t, err)
		require.NotEqual(t, win.settings, raw)
		require.NoError(t, win.Process.Process.Signal(signal))
		assert.Equal(t, code, win.Exit())
		win.await(func() bool { return strings.Contains(win.received(), "\x1b[?2004l") }, "bracketed paste turned off")
		win.press("echoed")
		win.see("echoed")
	}
}
