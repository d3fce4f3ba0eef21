package chat_test

import (
	"bytes"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"github.com/stretchr/testify/require"
	"golang.org/x/term"

	"github.com/dsh-go/dsh/dshtest"
)

// The bytes of some keys.
const (
	enter  = "\r"
	escape = "\x1b[27u"
	up     = "\x1b[A"
	down   = "\x1b[B"
	ctrlC  = "\x03"
	ctrlD  = "\x04"
	ctrlG  = "\a"
	ctrlO  = "\x0f"
)

// idle is on the screen while the editor is empty and the agent has nothing to do.
const idle = "Ask for anything"

// window is the real program in a pseudo-terminal, whose screen is emulated.
type window struct {
	*dshtest.Process
	t        testing.TB
	keyboard *os.File
	device   *os.File
	started  time.Time
	settings *term.State // as they were before the program ran

	mu     sync.Mutex
	screen *vt.Emulator
	raw    bytes.Buffer
	drawn  chan struct{}
}

func open(t testing.TB, w *dshtest.World, args ...string) *window {
	keyboard, device, err := pty.Open()
	require.NoError(t, err)
	win := &window{t: t, keyboard: keyboard, device: device, screen: vt.NewEmulator(80, 24), drawn: make(chan struct{}, 1)}
	require.NoError(t, pty.Setsize(keyboard, &pty.Winsize{Cols: 80, Rows: 24}))
	win.settings, err = term.GetState(int(device.Fd()))
	require.NoError(t, err)
	cmd := w.Command(args...)
	cmd.Env = append([]string{"TERM=xterm-256color"}, cmd.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = device, device, device
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	t.Cleanup(func() {
		_ = device.Close()
		_ = keyboard.Close()
		_ = win.screen.InputPipe().(io.Closer).Close()
	})
	win.started = time.Now()
	win.Process = w.Launch(cmd)
	go func() { _, _ = io.Copy(win, keyboard) }()
	go func() { // The emulator's answers to queries go to the program, for as long as that reads.
		_, _ = io.Copy(keyboard, win.screen)
		_, _ = io.Copy(io.Discard, win.screen)
	}()
	return win
}

func (win *window) Write(p []byte) (int, error) {
	win.mu.Lock()
	defer win.mu.Unlock()
	select {
	case win.drawn <- struct{}{}:
	default:
	}
	win.raw.Write(p)
	return win.screen.Write(p)
}

func (win *window) press(keys string) {
	_, err := win.keyboard.WriteString(keys)
	require.NoError(win.t, err)
}

func (win *window) resize(width, height int) {
	win.mu.Lock()
	defer win.mu.Unlock()
	win.screen.Resize(width, height)
	require.NoError(win.t, pty.Setsize(win.keyboard, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}))
}

func (win *window) visible() string {
	win.mu.Lock()
	defer win.mu.Unlock()
	return win.screen.String()
}

// text returns the scrollback and the screen.
func (win *window) text() string {
	win.mu.Lock()
	defer win.mu.Unlock()
	var all strings.Builder
	for _, line := range win.screen.Scrollback().Lines() {
		all.WriteString(line.String() + "\n")
	}
	return all.String() + win.screen.String()
}

// received returns every byte that the program has written.
func (win *window) received() string {
	win.mu.Lock()
	defer win.mu.Unlock()
	return win.raw.String()
}

func (win *window) await(condition func() bool, what string) {
	win.t.Helper()
	for deadline := time.After(dshtest.Timeout / 4); !condition(); {
		select {
		case <-win.drawn:
		case <-deadline:
			require.FailNow(win.t, "never saw "+what, win.text())
		}
	}
}

// see waits for each text in turn.
func (win *window) see(texts ...string) {
	win.t.Helper()
	for _, text := range texts {
		win.await(func() bool { return strings.Contains(win.text(), text) }, text)
	}
}

// leave ends the chat as a user would, and checks what it left behind.
func (win *window) leave() {
	win.t.Helper()
	win.press(ctrlD)
	require.Equal(win.t, 0, win.Exit(), win.text())
	win.requireRestored()
}

func (win *window) requireRestored() {
	win.t.Helper()
	now, err := term.GetState(int(win.keyboard.Fd()))
	require.NoError(win.t, err)
	require.Equal(win.t, win.settings, now)
	win.await(func() bool {
		raw := win.received()
		return strings.LastIndex(raw, "\x1b[?2004l") > strings.LastIndex(raw, "\x1b[?2004h")
	}, "bracketed paste turned off")
}
