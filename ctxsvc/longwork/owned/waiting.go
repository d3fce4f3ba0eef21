package owned

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/host/plugindata"
	"github.com/dsh-go/dsh/ctxsvc/longwork/duty"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// busyRecord lists the sessions in which a server may have left prompts waiting, so that the next
// server need not read every log. A process that does not stay up keeps no such record.
func (s *Sessions) busyRecord() (_ plugindata.Place, kept bool) {
	_, kept = duty.Key.Get(s.c)
	return plugindata.At(s.c, s.Plugin, ".busy"), kept
}

func (s *Sessions) busy() (ids []string) {
	if record, kept := s.busyRecord(); kept {
		ids, _ = plugindata.Read[[]string](record) // The next change reports a damaged one.
	}
	return ids
}

func (s *Sessions) setBusy(ctx context.Context, id string, busy bool) error {
	record, kept := s.busyRecord()
	if !kept || slices.Contains(s.busy(), id) == busy {
		return nil
	}
	return plugindata.Update(ctx, record, func(ids *[]string) {
		*ids = slices.DeleteFunc(*ids, func(other string) bool { return other == id })
		if busy {
			*ids = append(*ids, id)
		}
	})
}

func (s *Sessions) takeUpAll(ctx context.Context) {
	for _, id := range s.busy() {
		s.takeUp(ctx, id)
	}
}

// takeUp runs the prompts that an earlier server left waiting in a session, if there are any.
func (s *Sessions) takeUp(ctx context.Context, id string) {
	if !slices.Contains(s.busy(), id) {
		return
	}
	s.opening.Lock()
	defer s.opening.Unlock()
	if s.live(id) != nil {
		return
	}
	a, _, err := s.reopen(ctx, id)
	if err == nil {
		err = a.Session().Update(func(tx *session.Tx) error { return wakeIfWaiting(tx, a) })
	}
	switch {
	case ctx.Err() != nil:
	case errors.Is(err, session.NotFound), errors.Is(err, wasm.Denied):
		_ = s.setBusy(ctx, id, false) // An id that stays costs only another look.
	case err != nil:
		s.c.Logger().Warn(fmt.Sprintf("any prompts that wait in its session %s are not run: %v", id, err))
	case !hasWork(a):
		s.closeSession(ctx, a)
	}
}

// wakeIfWaiting starts on the prompts that an earlier process stored and did not get to.
func wakeIfWaiting(tx *session.Tx, a *agent.Agent) error {
	inbox := a.Inbox(tx)
	if a.Quiet(tx) && (len(inbox.NextTurn) > 0 || slices.ContainsFunc(inbox.NextStep, (*llm.Message).IsPrompt)) {
		return a.Wake(tx)
	}
	return nil
}
