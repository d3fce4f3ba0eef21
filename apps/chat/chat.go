// Package chat is the front end for a terminal. What is finished goes into the terminal's
// own scrollback, and only the lines below it are drawn again.
package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/spf13/pflag"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/person/slots"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/internal/wake"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const help = `Usage: dsh [flags] [TASK]

Opens the chat in this directory, and starts on the task if there is one. Type
/help there for its keys. To print an answer and exit, use dsh -p.

Flags:
`

// refreshInterval is the least time between two readings of a session that keeps changing.
const refreshInterval = 25 * time.Millisecond

// Plugin provides [launch.AppKey]. The screen, its agent and the open questions belong
// to the program and not to the row, so that reloading the row costs none of them.
func Plugin() plugin.Definition {
	h := &host{changed: wake.New()}
	h.Controller = conversation.NewInteractive(func(conversation.Change) { h.changed.Send() })
	return plugin.Simple("chat-app", func(c *cordis.Context) error {
		h.row.Store(c)
		h.info.Store(launch.Key.Use(c))
		return errors.Join(
			h.Attach(c),
			shell.WatcherKey.Provide(c, &h.outputs),
			conversation.HandleAsks(c, h.AwaitApproval, h.AwaitAnswers),
			slots.Changed.On(c, func(struct{}) error { h.changed.Send(); return nil }),
			apps.Provide(c, h.run),
		)
	}, launch.Key)
}

// host is the tree as the screen sees it, once it has booted.
type host struct {
	*conversation.Controller
	row     atomic.Pointer[cordis.Context]
	info    atomic.Pointer[launch.Info]
	changed wake.Signal
	outputs outputs
}

func (h *host) c() *cordis.Context { return h.row.Load() }

type flags struct {
	model, effort string
	latest, pick  bool
	session, task string
}

func parse(args []string, stdout io.Writer) (f flags, err error) {
	set := pflag.NewFlagSet("dsh", pflag.ContinueOnError)
	set.StringVar(&f.model, "model", "", "use this `[PROVIDER/]MODEL`")
	set.StringVar(&f.effort, "effort", "", "reason at this `LEVEL`, such as off, low, high or max")
	set.BoolVarP(&f.latest, "continue", "c", false, "carry on the latest session of this directory")
	set.BoolVarP(&f.pick, "resume", "r", false, "carry on the session whose id follows, or pick one from a list")
	images := set.StringArray("image", nil, "attach this image `FILE` to the task; may be repeated")
	words, err := apps.ParseTask(set, help, args, stdout)
	if err != nil {
		return f, err
	}
	if f.latest && f.pick {
		return f, errors.New("give --continue or --resume, not both")
	}
	if f.pick && len(words) > 0 {
		f.pick, f.session, words = false, words[0], words[1:]
	}
	for _, path := range *images {
		if path, err = filepath.Abs(path); err != nil {
			return f, err
		}
		if !isImage(path) {
			return f, fmt.Errorf("--image %s is not a PNG, JPEG, GIF or WebP file", path)
		}
		words = append(words, mention(path))
	}
	f.task = strings.Join(words, " ")
	return f, nil
}

func (f flags) target() conversation.Target {
	switch {
	case f.latest:
		return conversation.Target{Mode: conversation.ResumeLatest}
	case f.session != "":
		return conversation.Target{Mode: conversation.Resume, ID: f.session}
	}
	return conversation.Target{Mode: conversation.Create}
}

func (h *host) run(ctx context.Context, args []string) error {
	info := h.info.Load()
	f, err := parse(args, info.Stdout)
	if err != nil {
		return err
	}
	s, drawn := ctx.Value(screenKey{}).(*screen)
	if !drawn {
		if !CanDraw() {
			return errors.New(`the chat needs a terminal: without one, use dsh -p "your task"`)
		}
		console, _ := info.Stderr.(*terminal.Console)
		s = openScreen(ctx, info.Version, console, f)
	}
	defer s.close()
	conv, err := h.Open(f.target())
	if err != nil {
		return err
	}
	if err := conv.ChooseModel(f.model, f.effort); err != nil {
		return err
	}
	s.send(func(m *model) tea.Cmd { return m.begin(h, conv.ID()) })
	h.relayChanges(s)
	s.close()
	return h.finish(ctx, s)
}

func (h *host) relayChanges(s *screen) {
	for {
		select {
		case <-s.done:
			return
		case <-h.changed:
			s.send((*model).refresh)
			time.Sleep(refreshInterval)
		}
	}
}

// finish stores the last session, and says how to carry it on.
func (h *host) finish(ctx context.Context, s *screen) error {
	if last := s.model.session; last != nil {
		if err := h.leave(last.view.ID(), last.unused); err != nil {
			return err
		}
		if len(last.view.Transcript().Items) > 0 {
			fmt.Fprintln(h.info.Load().Stdout, "To carry on: dsh --resume", last.view.ID())
		}
	}
	return cmp.Or(context.Cause(ctx), s.err)
}

// leave stops and closes a session. An unused one, which a choice of model may have stored,
// is deleted, so that --continue does not take it for the latest.
func (h *host) leave(id string, unused bool) error {
	if conversation.Live(h.c(), id) == nil {
		return nil
	}
	conv, err := h.Open(conversation.Target{ID: id})
	if err != nil {
		return err
	}
	defer conv.Close()
	h.Stop(id, conversation.KeepQueue)
	if err := conv.Agent().Session().Sync(); err != nil || !unused || !h.isStored(id) {
		return err
	}
	return h.Delete(id)
}

func (h *host) isStored(id string) bool {
	store, ok := session.StoreKey.Get(h.c())
	if !ok {
		return false
	}
	_, err := store.Stat(id)
	return err == nil
}
