package lsp

import (
	"context"
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// On another machine, this plugin's like there speaks to the servers, so that neither the texts
// nor the scans of the workspace cross. This end tells it of edits.
const (
	// editBegins answers whether the file has a server.
	editBegins world.Procedure[farEdit, bool]  = "lsp/edit-begins"
	editEnded  world.Procedure[struct{}, news] = "lsp/edit-ended"
	stepBegins world.Procedure[struct{}, news] = "lsp/step-begins"
)

type farEdit struct {
	Target   fs.Target
	Activity int64 // Only this end sees the tool calls that it counts.
}

type news struct {
	Text string
	// Pending says that there may be more, which is worth a round trip before the next step.
	Pending bool
}

// crossing is what the two ends keep of one agent.
type crossing struct {
	pending  bool // at this end
	edit     edit // at the far end
	activity int64
}

func (s *service) serveEdits() error {
	return errors.Join(
		s.crossings.Attach(s.c),
		editBegins.Serve(s.c, func(ctx context.Context, a *agent.Agent, in farEdit) bool {
			own, unlock := s.crossings.Lock(a)
			defer unlock()
			if own.activity != in.Activity {
				own.activity = in.Activity
				s.activity.Add(1)
			}
			own.edit, _ = s.newEdit(ctx, fs.Access{Agent: a, Target: in.Target}) // An edit goes ahead without a server.
			return own.edit.server != nil
		}),
		editEnded.Serve(s.c, func(ctx context.Context, a *agent.Agent, _ struct{}) news {
			own, unlock := s.crossings.Lock(a)
			e := own.edit
			own.edit = edit{}
			unlock()
			if e.server == nil { // It began on an earlier connection.
				return news{}
			}
			return s.newsFor(a, s.afterWrite(ctx, &e))
		}),
		stepBegins.Serve(s.c, func(_ context.Context, a *agent.Agent, _ struct{}) news {
			return s.newsFor(a, s.lateErrors(a))
		}),
	)
}

func (s *service) newsFor(a *agent.Agent, text string) news {
	isChecking := s.checking.Load() > 0 // It is read first, since a check leaves its findings before it ends.
	unsaid, unlock := s.unsaid.Lock(a)
	defer unlock()
	return news{text, isChecking || len(*unsaid) > 0}
}

// afterFarWrite asks for the errors of an edit on another machine, and reports whether it has a server.
func (s *service) afterFarWrite(call *tools.Call, e *edit) bool {
	isServed, _ := e.isServedThere() // An edit goes ahead without a server.
	if isServed {
		call.Postscript(func(ctx context.Context) string { return s.fetch(ctx, call.Agent, editEnded) })
	}
	return isServed
}

func (s *service) lateFarErrors(ctx context.Context, a *agent.Agent) string {
	own, unlock := s.crossings.Lock(a)
	pending := own.pending
	unlock()
	if !pending {
		return ""
	}
	return s.fetch(ctx, a, stepBegins)
}

func (s *service) fetch(ctx context.Context, a *agent.Agent, from world.Procedure[struct{}, news]) string {
	heard, _ := from.Call(ctx, s.c, a, struct{}{}) // The servers of a lost connection have ended.
	own, unlock := s.crossings.Lock(a)
	defer unlock()
	own.pending = heard.Pending
	return heard.Text
}
