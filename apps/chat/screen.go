package chat

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/internal/wake"
)

// framesPerSecond is as many as bubbletea allows. It draws none while nothing changes.
const framesPerSecond = 120

// CanDraw reports whether this process has a terminal that the chat can use.
func CanDraw() bool {
	return terminal.Is(os.Stdin) && terminal.Is(os.Stdout) && os.Getenv("TERM") != "dumb"
}

type screenKey struct{}

// DrawEarly opens the chat's screen before the plugins boot, so that the user can type
// meanwhile. The chat takes it from the context that is returned. Nothing is drawn
// without a terminal, or for arguments that the chat will refuse.
func DrawEarly(
	ctx context.Context, version string, console *terminal.Console, args []string,
) (_ context.Context, restore func()) {
	f, err := parse(args, io.Discard)
	if err != nil || !CanDraw() {
		return ctx, func() {}
	}
	s := openScreen(ctx, version, console, f)
	return context.WithValue(ctx, screenKey{}, s), s.close
}

// screen runs a [model] on the terminal.
type screen struct {
	program *tea.Program
	done    chan struct{}

	// Other goroutines read these only once done is closed.
	model *model
	err   error
}

func openScreen(ctx context.Context, version string, console *terminal.Console, f flags) *screen {
	// Asking more than the environment would run tmux, and only a theme uses more than the first few colours.
	colours := max(colorprofile.ANSI, colorprofile.Env(os.Environ()))
	if os.Getenv("NO_COLOR") != "" {
		colours = colorprofile.ASCII
	}
	ctx, cancel := untilHangup(ctx)
	s := &screen{model: newModel(ctx, colours, f), done: make(chan struct{})}
	s.model.greet(version)
	s.program = tea.NewProgram(s.model, tea.WithOutput(&s.model.pad),
		tea.WithoutSignalHandler(), tea.WithFPS(framesPerSecond), tea.WithColorProfile(colours))
	release := s.showLogs(console)
	context.AfterFunc(ctx, func() { s.send((*model).quit) })
	watched := make(chan func(), 1)
	go func() {
		defer close(s.done)
		defer cancel()
		defer release()
		_, err := s.program.Run()
		s.err = cmp.Or(context.Cause(ctx), err)
		(<-watched)()
	}()
	// This returns once the prompt shows. Booting beside the screen's start would hold that up for milliseconds.
	s.send(func(*model) tea.Cmd { return nil })
	watched <- restoreOnCrash()
	return s
}

// untilHangup ends a context at the signals that the launcher leaves alone, with the signal as the cause.
func untilHangup(parent context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGQUIT)
	go func() {
		select {
		case received := <-signals:
			cancel(launch.Signalled(received.(syscall.Signal)))
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		cancel(nil)
	}
}

// send has the model take a step. It waits until the model is free.
func (s *screen) send(next step) { s.program.Send(next) }

// close restores the terminal. It may be called again.
func (s *screen) close() {
	s.send((*model).quit)
	<-s.done
}

// showLogs puts what plugins log above the live lines, which it would otherwise tear.
func (s *screen) showLogs(console *terminal.Console) (release func()) {
	if console == nil || !terminal.Is(console) {
		return func() {}
	}
	logs := &logBuffer{written: wake.New()}
	undo := console.Divert(logs)
	go func() {
		for {
			select {
			case <-s.done:
				return
			case <-logs.written:
				s.send(func(m *model) tea.Cmd { return m.note(logs.take()) })
			}
		}
	}()
	return func() {
		undo()
		_, _ = io.WriteString(console, logs.take()) // There is nowhere else to report it.
	}
}

// logBuffer never makes a writer wait, since that may be the screen's own goroutine.
type logBuffer struct {
	written wake.Signal

	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.written.Send()
	return b.text.Write(p)
}

func (b *logBuffer) take() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.text.Reset()
	return b.text.String()
}
