package bridge

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/agent/authority"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

const (
	approvalsGrant    = "approvals"
	allApprovalsGrant = "approvals:all"
	defaultWait       = time.Hour
)

func approvalAPI() family {
	open := new(openApprovals)
	wantsAll := func(manifest *abi.Manifest) []string {
		specs := specsOf[wire.Approver](manifest, string(wire.HandleApprovals))
		if slices.ContainsFunc(specs, func(spec wire.Approver) bool { return spec.All }) {
			return []string{""}
		}
		return nil
	}
	return family{
		bindings: []wasm.Binding{
			bindHook(wire.HandleApprovals, open.handle),
			bind(wire.AnswerApproval, open.answer),
		},
		grants: []GrantKind{{
			Syntax: approvalsGrant, Code: "MAY_APPROVE",
			May: "answer in your place when its own agents ask for approval, and so let them out of their sandbox",
		}, {
			Syntax: allApprovalsGrant, Code: "MAY_APPROVE_ALL",
			May:    "answer in your place when any agent asks for approval, yours included",
			wanted: wantsAll,
		}},
	}
}

// openApprovals holds the requests that guests have been given. The host waits for an answer, and
// not the guest, so a request outlives the instance that heard of it.
type openApprovals struct {
	answers sync.Map // It maps an approvalKey to a channel with room for the answer.
}

type approvalKey struct{ module, id string }

type askGuest = func(context.Context, wire.ApprovalRequest) (wire.Verdict, error)

// approver is a guest's registration.
type approver struct {
	listener[wire.ApprovalRequest, wire.Verdict]
	open *openApprovals
	wait time.Duration
	gone chan struct{}
}

func (open *openApprovals) handle(guest wasm.Caller, spec wire.Approver, call askGuest) error {
	if spec.All && !slices.Contains(guest.Grants, allApprovalsGrant) {
		return needsGrant("answering for every session", allApprovalsGrant)
	}
	ap := approver{open: open, wait: cmp.Or(milliseconds(spec.WaitMs), defaultWait), gone: make(chan struct{})}
	ap.Caller, ap.event, ap.call = guest, string(wire.HandleApprovals), call
	if err := guest.Context.Defer("open approvals", func() error { close(ap.gone); return nil }); err != nil {
		return err
	}
	listen := func(
		ctx context.Context, request approval.Request, next cordis.Next[approval.Outcome],
	) (approval.Outcome, error) {
		isOwn := request.Agent.Session().Header().Plugin == guest.Module && !authority.Human(request.Agent)
		if isOwn || spec.All {
			if outcome := ap.decide(ctx, request); outcome != approval.Unavailable {
				return outcome, nil
			}
		}
		return next(ctx)
	}
	return approval.Requested.On(guest.Context, listen, cordis.Prepend)
}

// decide returns [approval.Unavailable] if the guest passes, fails, goes or takes too long.
func (ap approver) decide(ctx context.Context, request approval.Request) approval.Outcome {
	key, answered := approvalKey{ap.Module, request.ID}, make(chan approval.Outcome, 1)
	ap.open.answers.Store(key, answered)
	defer ap.open.answers.Delete(key)
	shown := wire.ApprovalRequest{
		ID: request.ID, Session: request.Agent.ID(), Tool: request.ToolName,
		Reason: request.Reason, Arguments: string(request.Arguments),
	}
	if request.Change != nil {
		shown.Diff = request.Change.Diff
	}
	verdict, err := ap.ask(ctx, shown)
	switch {
	case err != nil || verdict == wire.Pass:
	case verdict == wire.Allow || verdict == wire.Reject:
		return outcomeOf(verdict == wire.Allow)
	case verdict == wire.Later:
		select {
		case outcome := <-answered:
			return outcome
		case <-ctx.Done():
			return approval.Cancelled
		case <-ap.gone:
		case <-time.After(ap.wait):
		}
	default:
		err = wasm.BadMessage.Errorf("its answer must be allow, reject, later or pass, not %.40q", verdict)
	}
	report(ctx, ap.Caller, "handler of approvals", err)
	if _, stillOpen := ap.open.answers.LoadAndDelete(key); !stillOpen {
		return <-answered // The guest has been told that its answer counted.
	}
	return approval.Unavailable
}

func outcomeOf(allow bool) approval.Outcome {
	if allow {
		return approval.AllowedOnce
	}
	return approval.Rejected
}

func (open *openApprovals) answer(_ context.Context, guest wasm.Caller, given wire.ApprovalAnswer) (bool, error) {
	answered, isOpen := open.answers.LoadAndDelete(approvalKey{guest.Module, given.ID})
	if isOpen {
		answered.(chan approval.Outcome) <- outcomeOf(given.Allow)
	}
	return isOpen, nil
}
