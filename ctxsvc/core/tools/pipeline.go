package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// The stages of a call, in order and in the caller's scope. Guards run between
// the first two.
const (
	// PreExecute allows a call (the default), denies it or asks a person.
	PreExecute cordis.Waterfall[*Call, Decision] = "tools/pre-execute"
	// Execute wraps argument checks and the body. It alone overlaps between calls.
	Execute cordis.Waterfall[*Call, Output] = "tools/execute"
	// PostExecute reviews successes, failures and denials.
	PostExecute cordis.Waterfall[Outcome, Review] = "tools/post-execute"
	// Finished observes the final result.
	Finished cordis.Emit[Outcome] = "tools/result"
)

// Decision is a policy's answer to a call. The zero value allows it.
type Decision struct {
	Deny   bool
	Ask    bool
	Reason string
}

// Guard returns why a call must not run, or nil to abstain. It cannot allow.
type Guard func(context.Context, *Call) error

// Outcome is a call with its result.
type Outcome struct {
	Call   *Call
	Result Result
}

// Review changes a result. The zero value accepts it as it is.
type Review struct {
	Block    string          // turns it into an error with this feedback
	Text     *string         // replaces what the model is shown
	Value    json.RawMessage // replaces the value of a success, which is then worded anew
	Contexts []*llm.Message  // are added to the result's
}

// ApproverKey is the service that asks a person about a call.
const ApproverKey cordis.Key[Approver] = "approval"

// Approver asks a person whether a call may go ahead.
type Approver interface {
	// Approve returns nil if the call was allowed, this once, and otherwise says why not.
	Approve(ctx context.Context, call *Call, reason string) error
}

// Run takes one call through the whole pipeline.
func (s *Service) Run(ctx context.Context, call *Call) Result {
	ctx = agent.With(ctx, call.Agent)
	if refusal := s.admit(ctx, call); refusal != nil {
		return s.finish(ctx, call, *refusal)
	}
	return s.finish(ctx, call, s.execute(ctx, call))
}

// unreviewed marks the failure of a listener, which skips the stages that remain.
type unreviewed struct{ error }

func (u unreviewed) Unwrap() error { return u.error }

// admit returns the result of a call that must not run, or nil.
func (s *Service) admit(ctx context.Context, call *Call) *Result {
	err := s.steadily(ctx, func(moved func() bool) error {
		call.Tool = s.Get(call.Agent, call.Name)
		if err := s.outOfReach(call); err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := checkNames(call); err != nil {
			return err
		}
		if err := s.decide(ctx, call); err != nil {
			return err
		}
		if moved() {
			return errMoved
		}
		return nil
	})
	if ctx.Err() != nil {
		err = unreviewed{errNotStarted()}
	}
	if err != nil {
		return new(Failure(err))
	}
	return nil
}

func errNotStarted() error {
	return AbortedBeforeDispatch.Errorf("the call was cancelled before it began")
}

// decide asks the policies, then a person if they say so, then the guards.
func (s *Service) decide(ctx context.Context, call *Call) (err error) {
	defer cordis.Recover(&err)
	c := s.context(call.Agent)
	forms, err := s.formsOf(call)
	if err != nil {
		return err
	}
	decision, err := consult(ctx, c, forms)
	switch {
	case err != nil:
		return unreviewed{err}
	case decision.Deny:
		return Denied.Errorf("%s", cmp.Or(decision.Reason, "a policy denied this call"))
	case decision.Ask:
		approver, ok := ApproverKey.Get(c)
		if !ok {
			reason := cmp.Or(decision.Reason, "by policy")
			return Denied.Errorf("this call needs approval (%s), and there is nobody to ask", reason)
		}
		if err := approver.Approve(ctx, call, decision.Reason); err != nil {
			return err
		}
	}
	for _, guard := range s.guards.View(c.Scope()) {
		for _, form := range forms {
			if err := guard(ctx, form); err != nil {
				return Denied.Errorf("%w", err)
			}
		}
	}
	return nil
}

func (s *Service) execute(caller context.Context, call *Call) Result {
	var output Output
	err := s.steadily(caller, func(moved func() bool) (err error) {
		output, err = Execute.Run(caller, s.context(call.Agent), call, func(ctx context.Context) (Output, error) {
			if moved() {
				return Output{}, errMoved
			}
			return runBody(ctx, caller, call)
		})
		return err
	})
	if err == nil {
		err = checkValue(call, output.Value)
	}
	noOtherCause := err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(caller))
	if caller.Err() != nil && noOtherCause {
		err = Aborted.Errorf("the call was cancelled while it ran, and may have taken effect")
	}
	call.mu.Lock()
	defer call.mu.Unlock()
	result := Result{Output: output, Concludes: call.concludes}
	if err != nil {
		result = Failure(err)
	}
	result.Contexts = call.contexts
	return result
}

// runBody runs the tool itself. ctx is what the listeners have made of caller.
func runBody(ctx, caller context.Context, call *Call) (Output, error) {
	if caller.Err() != nil {
		return Output{}, errNotStarted()
	}
	if call.Tool == nil {
		return Output{}, errUnknown(call)
	}
	if err := call.Tool.parameters.validate(call.Args); err != nil {
		return Output{}, InvalidArgs.Errorf("invalid arguments for %s: %w", call.Name, err)
	}
	if ctx != caller { // a wrapper's own signal does not free the body from the caller's
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(caller, func() { cancel(context.Cause(caller)) })()
	}
	return call.Tool.Execute(ctx, call)
}

func errUnknown(call *Call) error { return UnknownTool.Errorf("there is no tool named %q", call.Name) }

func checkValue(call *Call, value any) error {
	if call.Tool == nil {
		return errUnknown(call)
	}
	raw, isRaw := value.(json.RawMessage)
	if value == nil {
		raw, isRaw = json.RawMessage("null"), true
	}
	if isRaw {
		if err := call.Tool.output.validate(raw); err != nil {
			return InvalidOutput.Errorf("%s gave a result that does not fit its own schema: %w", call.Name, err)
		}
	}
	return nil
}

// finish takes every result, a refusal included, through the stages after the body.
func (s *Service) finish(ctx context.Context, call *Call, result Result) Result {
	if _, skip := errors.AsType[unreviewed](result.Err); !skip {
		var err error
		if result, err = s.review(ctx, call, result); err != nil {
			result = Failure(err)
		}
	}
	if call.Tool != nil && call.Tool.Finalize != nil {
		if err := finalize(call, &result); err != nil {
			result = Failure(err)
		}
	}
	Finished.Notify(s.context(call.Agent), Outcome{call, result})
	return result
}

func finalize(call *Call, result *Result) (err error) {
	defer cordis.Recover(&err)
	result.Text = call.Tool.Finalize(call, *result)
	return nil
}

func (s *Service) review(ctx context.Context, call *Call, result Result) (_ Result, err error) {
	defer cordis.Recover(&err)
	accept := func(context.Context) (Review, error) { return Review{}, nil }
	var review Review
	err = s.steadily(ctx, func(moved func() bool) (err error) {
		review, err = PostExecute.Run(ctx, s.context(call.Agent), Outcome{call, result}, accept)
		if err == nil && moved() {
			return errMoved
		}
		return err
	})
	if _, unheard := errors.AsType[unreviewed](err); unheard {
		return result, fmt.Errorf("the call may have taken effect, but its result is withheld: %w", err)
	}
	switch {
	case err != nil:
	case review.Block != "":
		result = Failure(Blocked.Errorf("%s", review.Block))
	case review.Value != nil && (review.Text != nil || result.Err != nil):
		err = errors.New("a review can replace a value only of a success, and not along with the text")
	case review.Text != nil:
		result.Text = *review.Text
	case review.Value != nil:
		result.Images = nil // They belong to the value that is replaced.
		result.Value, result.Text = review.Value, string(jsonx.Must(review.Value))
		if err = checkValue(call, review.Value); err == nil && call.Tool.Render != nil {
			result.Text, err = call.Tool.Render(call, review.Value)
		}
	}
	result.Contexts = slices.Concat(result.Contexts, review.Contexts)
	if err == nil {
		call.addPostscripts(ctx, &result)
	}
	return result, err
}
