package bridge

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/longwork/owned"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/abi"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func ownedAPI(all *owners) family {
	return family{
		bindings: []wasm.Binding{
			bindOwned(all, wire.CreateSession, createSession),
			bindOwned(all, wire.PromptSession, promptSession),
			bindOwned(all, wire.AwaitSession, awaitSession),
			bindOwned(all, wire.StopSession, stopSession),
			bindLimited(&limiter{width: 4}, wire.AskModel, all.askModel),
		},
		grants: []GrantKind{{
			Syntax: "agents:MODE@DIR", Code: "MAY_RUN_AGENTS",
			May:   "run agents of its own with nobody watching, which read your files and run commands, %s in %s",
			check: checkRight,
			word:  describeRight,
		}, {
			Syntax: "ask-model", Code: "MAY_ASK_MODEL",
			May: "put questions of its own to your models, with your keys",
		}, {
			Syntax: "tokens:N", Code: "MAY_SPEND",
			May:   "spend %s tokens in all, at your expense",
			check: checkCount,
		}, {
			Syntax: "tokens-per-day:N", Code: "MAY_SPEND_DAILY",
			May:   "spend %s tokens a day, at your expense",
			check: checkCount,
		}},
	}
}

func checkRight(argument string) error {
	mode, dir, _ := strings.Cut(argument, "@")
	if !sandbox.Mode(mode).WiderThan("") || dir == "" {
		return fmt.Errorf("the grant %q must name read-only, workspace-write or danger-full-access, and a directory, "+
			"as in agents:read-only@~/src/app", "agents:"+argument)
	}
	return checkDir(dir)
}

// describeRight words either part of the grant's argument.
func describeRight(part string) string {
	switch sandbox.Mode(part) {
	case sandbox.ReadOnly:
		return "changing no file,"
	case sandbox.WorkspaceWrite:
		return "changing the files"
	case sandbox.FullAccess:
		return "WITH NO SANDBOX, starting"
	}
	return describeDir(part)
}

func checkCount(argument string) error {
	if count, err := strconv.Atoi(argument); err != nil || count < 1 || count > 1<<40 {
		return fmt.Errorf("the amount in a grant must be a whole number from 1, in digits, and %.40q is not", argument)
	}
	return nil
}

// countsOf returns the amounts in the guest's grants of one kind.
func countsOf(guest wasm.Caller, kind string) (counts []int) {
	for _, argument := range grantsOf(guest, kind) {
		if count, _ := strconv.Atoi(argument); checkCount(argument) == nil {
			counts = append(counts, count)
		}
	}
	return counts
}

// owner is a guest that spends tokens.
type owner struct {
	ledger   *owned.Ledger
	sessions *owned.Sessions // It is nil without a grant for agents.
}

// owners holds each owner for as long as its grants stay the same.
type owners struct {
	mu   sync.Mutex
	held map[*cordis.Context]*owner
}

func (all *owners) of(guest wasm.Caller) (*owner, error) {
	c, err := guest.Tenure()
	if err != nil {
		return nil, err
	}
	all.mu.Lock()
	found := all.held[c]
	if found != nil {
		all.mu.Unlock()
		return found, nil
	}
	if found, err = newOwner(c, guest); err == nil {
		all.held[c] = found
	}
	all.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return found, c.Defer("owner", func() error {
		all.mu.Lock()
		defer all.mu.Unlock()
		delete(all.held, c)
		return nil
	})
}

func newOwner(c *cordis.Context, guest wasm.Caller) (_ *owner, err error) {
	var allowances []owned.Allowance
	for _, tokens := range countsOf(guest, "tokens") {
		allowances = append(allowances, owned.Allowance{Tokens: tokens})
	}
	for _, tokens := range countsOf(guest, "tokens-per-day") {
		allowances = append(allowances, owned.Allowance{Tokens: tokens, Daily: true})
	}
	if allowances == nil {
		return nil, needsGrant("spending tokens", "tokens-per-day:1000000")
	}
	o := &owner{ledger: owned.NewLedger(c, guest.Module, allowances)}
	if rights := rightsOf(guest); rights != nil {
		approves := slices.Contains(guest.Grants, approvalsGrant)
		o.sessions, err = owned.New(c, owned.Owner{
			Plugin: guest.Module, Rights: rights, Approves: approves, Ledger: o.ledger,
		})
	}
	return o, err
}

func rightsOf(guest wasm.Caller) (rights []owned.Right) {
	for _, argument := range grantsOf(guest, "agents") {
		if mode, dir, _ := strings.Cut(argument, "@"); checkRight(argument) == nil {
			rights = append(rights, owned.Right{Mode: sandbox.Mode(mode), Dir: dir})
		}
	}
	return rights
}

// bindDuty exposes a hook for work under dsh serve. A guest that has one takes up the prompts that its sessions
// left waiting, without first being called.
func bindDuty[Spec, Request, Reply any](
	all *owners, hook abi.Hook[Spec, Request, Reply],
	register func(wasm.Caller, Spec, func(context.Context, Request) (Reply, error)) error,
) wasm.Binding {
	return bindHook(hook, func(guest wasm.Caller, spec Spec, call func(context.Context, Request) (Reply, error)) error {
		if rightsOf(guest) != nil {
			_, _ = all.of(guest) // Its first call for a session reports a grant that is missing.
		}
		return register(guest, spec, call)
	})
}

// bindOwned exposes a method of the guest's own sessions.
func bindOwned[Request, Reply any](
	all *owners, method abi.Method[Request, Reply],
	serve func(context.Context, wasm.Caller, *owned.Sessions, Request) (Reply, error),
) wasm.Binding {
	return bind(method, func(ctx context.Context, guest wasm.Caller, request Request) (none Reply, _ error) {
		if rightsOf(guest) == nil {
			return none, needsGrant(string(method), "agents:read-only@.")
		}
		o, err := all.of(guest)
		if err != nil {
			return none, err
		}
		return serve(ctx, guest, o.sessions, request)
	})
}

func createSession(
	ctx context.Context, guest wasm.Caller, own *owned.Sessions, wanted wire.NewSession,
) (wire.SessionInfo, error) {
	stored, err := own.Create(ctx, wanted)
	return describeSession(guest, stored), err
}

func promptSession(ctx context.Context, guest wasm.Caller, own *owned.Sessions, prompt wire.Prompt) (int, error) {
	made, err := notes(guest, prompt.Text)
	if err != nil {
		return 0, err
	}
	made[0].Source.Form = wire.PromptForm
	made[0].Source.Display = &wire.Display{Kind: wire.ShowNote, Subject: text.Line(prompt.Text, 200)}
	return own.Prompt(ctx, prompt, made[0])
}

func awaitSession(
	ctx context.Context, _ wasm.Caller, own *owned.Sessions, at wire.SessionCursor,
) (wire.SessionOutcome, error) {
	return own.Wait(ctx, at.Session, at.From)
}

func stopSession(ctx context.Context, _ wasm.Caller, own *owned.Sessions, id string) (abi.None, error) {
	return abi.None{}, own.Stop(ctx, id)
}
