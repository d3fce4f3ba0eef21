package lsp

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// edit is one call's change to a file that has a server.
type edit struct {
	agent         *agent.Agent
	server        *server
	target        fs.Target
	before, after source
	// isServedThere stands for all of those on another machine.
	isServedThere func() (bool, error)
}

// editKey finds, in the context of a call, the edit that it is to fill in.
type editKey struct{}

func (s *service) aroundTool(ctx context.Context, call *tools.Call, next cordis.Next[tools.Output]) (tools.Output, error) {
	if call.Tool == nil || call.Tool.ReadOnly || call.Tool.Display.Kind == wire.ReadTool {
		return next(ctx)
	}
	e := new(edit)
	output, err := next(context.WithValue(ctx, editKey{}, e))
	if err == nil && e.isServedThere != nil && s.afterFarWrite(call, e) {
		return output, nil
	}
	if e.server == nil {
		s.activity.Add(1)
	} else if err == nil {
		// A postscript comes after the hooks, which may format the file.
		call.Postscript(func(ctx context.Context) string { return s.afterWrite(ctx, e) })
	}
	return output, err
}

// beforeWrite keeps the old text, whose errors are not the edit's doing.
func (s *service) beforeWrite(ctx context.Context, access fs.Access, next cordis.Next[fs.Guard]) (fs.Guard, error) {
	guard, err := next(ctx)
	e, _ := ctx.Value(editKey{}).(*edit)
	switch {
	case err != nil, e == nil, access.Agent == nil, len(s.serving(access.Key)) == 0:
	case access.Agent.Host() != "":
		e.isServedThere = editBegins.Ahead(ctx, s.c, access.Agent, farEdit{access.Target, s.activity.Load()})
	default:
		*e, _ = s.newEdit(ctx, access) // An edit goes ahead without a server.
	}
	return guard, err
}

func (s *service) newEdit(ctx context.Context, access fs.Access) (edit, error) {
	w, err := s.worldOf(access.Agent)
	if err != nil {
		return edit{}, err
	}
	e := edit{agent: access.Agent, target: access.Target}
	if e.server, err = s.serverFor(e.agent, w, w.Policies.Resolve(e.agent), access.Key, false); err != nil {
		return edit{}, err
	}
	e.before, err = read(ctx, w.Files, e.server.policy, e.target)
	if errors.Is(err, fs.NotFound) {
		s.activity.Add(1)
	} else if err != nil {
		return edit{}, err
	}
	e.before.path, e.before.saved = access.Key, ""
	return e, nil
}

// afterWrite returns the new errors if the server finds them in time. If not, the check goes on,
// and the agent hears of them at a later step.
func (s *service) afterWrite(ctx context.Context, e *edit) string {
	wait := time.Duration(s.EditWaitMs) * time.Millisecond
	expired := time.After(wait)
	var err error
	if e.after, err = read(ctx, e.server.world.Files, e.server.policy, e.target); err != nil {
		return ""
	}
	isSlow := e.server.isSlow.Load()
	checked := s.enqueue(e, wait)
	if isSlow {
		return ""
	}
	select {
	case <-checked:
		return describe("New errors after this change:", s.takeUnsaid(e.agent))
	case <-expired:
		e.server.isSlow.Store(true)
	case <-ctx.Done():
	}
	return ""
}

// enqueue has an edit checked after the earlier ones, and returns what is closed when it has been.
func (s *service) enqueue(e *edit, wait time.Duration) <-chan struct{} {
	checked := make(chan struct{})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		close(checked)
		return checked
	}
	earlier, queued := e.server.lastCheck, time.Now()
	e.server.lastCheck = checked
	s.checking.Add(1)
	s.work.Go(func() {
		defer close(checked)
		defer s.checking.Add(-1)
		if earlier != nil {
			<-earlier
		}
		if time.Since(queued) > s.timeout()/2 { // Otherwise a hung server's queue would only grow.
			s.activity.Add(1)
			return
		}
		err := e.server.use(s.life, s.timeout(), false, func(ctx context.Context, c *client) error {
			return s.check(ctx, c, e, wait)
		})
		if err != nil {
			s.activity.Add(1) // The server may be left with the old text.
			s.c.Logger().Debug("an edit was not checked for errors", "file", e.target.Path, "error", err)
		}
	})
	return checked
}

// check compares the errors of the old text with those of the new.
func (s *service) check(ctx context.Context, c *client, e *edit, wait time.Duration) error {
	if activity := s.activity.Load(); c.scannedAt != activity {
		if err := c.refresh(ctx, e.before.path); err != nil {
			return err
		}
		c.scannedAt = activity
	}
	before, err := c.problems(ctx, e.before)
	if err != nil {
		return err
	}
	began := time.Now()
	after, err := c.problems(ctx, e.after)
	if err != nil {
		return err
	}
	if time.Since(began) < wait/2 {
		e.server.isSlow.Store(false)
	}
	if !s.isLive(e.agent) {
		return nil
	}
	unsaid, unlock := s.unsaid.Lock(e.agent)
	defer unlock()
	isOurs := func(p problem) bool { return p.server == e.server }
	earlier := slices.DeleteFunc(slices.Clone(*unsaid), func(p problem) bool { return !isOurs(p) })
	// What an earlier edit caused is still news, unless it has been mended since.
	news := subtract(after, subtract(before, earlier))
	// The errors of the edited file come first.
	slices.SortStableFunc(news, func(a, b problem) int { return rank(a, e) - rank(b, e) })
	*unsaid = append(slices.DeleteFunc(*unsaid, isOurs), news...)
	return nil
}

func rank(p problem, e *edit) int {
	if p.path == e.after.path {
		return 0
	}
	return 1
}

func (s *service) takeUnsaid(a *agent.Agent) (problems []problem) {
	unsaid, unlock := s.unsaid.Lock(a)
	defer unlock()
	problems, *unsaid = *unsaid, nil
	return problems
}

func (s *service) lateErrors(a *agent.Agent) string {
	return describe("New errors after your earlier changes:", s.takeUnsaid(a))
}

// beforeStep tells of the errors that were found too late for the result of their edit.
func (s *service) beforeStep(ctx context.Context, step agent.Step, entry *agent.Entry) {
	if step.Step.Step == 1 { // The person may have changed files since the last turn.
		s.activity.Add(1)
	}
	if late := s.lateErrors(step.Agent) + s.lateFarErrors(ctx, step.Agent); late != "" {
		source := llm.Source{Kind: llm.FromPlugin, Plugin: "lsp", Form: "notice"}
		entry.Messages = append(entry.Messages, llm.NewText(source, late))
	}
}
