// Package approval asks a person whether a tool call may go ahead.
package approval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/google/uuid"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/prompt"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// Key is the service, which is also [tools.ApproverKey].
const Key = cordis.Key[*Service](tools.ApproverKey)

// Requested puts a request to the front ends, in the agent's scope. One that does
// not serve the agent passes it on.
const Requested cordis.Waterfall[Request, Outcome] = "approval/request"

// The events of approvals. The model sees none of them.
const (
	// Asked logs a question for a person.
	Asked session.Type[Question] = "approval/asked"
	// Decided logs the answer to one.
	Decided session.Type[Decision] = "approval/decided"
	// PolicySet logs a change of the session's approval policy.
	PolicySet session.Type[PolicyChange] = "approval/policy"
)

// Policy says whether anybody is asked.
type Policy string

// The policies.
const (
	Ask   Policy = "ask"
	Never Policy = "never" // every request is rejected
)

// PolicyChange is a session's own policy.
type PolicyChange struct {
	Policy Policy `json:"policy"`
	Source string `json:"source,omitzero"` // "delegation" in a subagent
}

// Outcome is how a request ended.
type Outcome string

// The outcomes. Only those that begin with Allowed let a call run.
const (
	AllowedOnce       Outcome = "allowed-once"
	AllowedForSession Outcome = "allowed-for-session" // The person also accepted the offered rule.
	AllowedInProject  Outcome = "allowed-in-project"
	AllowedByRule     Outcome = "allowed-by-rule" // Nobody was asked.
	Rejected          Outcome = "rejected"
	Cancelled         Outcome = "cancelled"
	Unavailable       Outcome = "unavailable"
)

// Allows reports whether the call may run.
func (o Outcome) Allows() bool {
	return o == AllowedOnce || o == AllowedForSession || o == AllowedInProject || o == AllowedByRule
}

// Question is what is logged of a request.
type Question struct {
	ID       string `json:"id"`
	ToolName string `json:"toolName"`
	CallID   string `json:"callId,omitzero"`
	Reason   string `json:"reason,omitzero"`
}

// Decision closes the question with the same ID.
type Decision struct {
	ID      string  `json:"id"`
	Outcome Outcome `json:"outcome"`
	Rule    *Rule   `json:"rule,omitzero"` // Rule was made by the answer, or stood in for one.
}

// Request is what a person is shown. A model wrote its reason and arguments.
type Request struct {
	Question
	Agent     *agent.Agent    `json:"-"`
	Arguments json.RawMessage `json:"arguments,omitzero"`
	Offer     *Rule           `json:"offer,omitzero"` // Offer is the rule that the person may have remembered.
	Change    *Change         `json:"change,omitzero"`

	action Action
}

// Answer makes ask the answerer for the agents in c's scope, as an effect of c.
// It should return when ctx ends. Returning [Unavailable] passes the request on.
func Answer(c *cordis.Context, ask func(ctx context.Context, request Request) (Outcome, error)) error {
	return Requested.On(c, func(ctx context.Context, request Request, next cordis.Next[Outcome]) (Outcome, error) {
		if outcome, err := ask(ctx, request); err != nil || outcome != Unavailable {
			return outcome, err
		}
		return next(ctx)
	})
}

type config struct {
	Policy Policy `json:"policy,omitzero" enum:"ask,never" doc:"the policy of a session that has none of its own"`
}

// Service asks for approvals.
type Service struct {
	c        *cordis.Context
	fallback Policy
}

// Plugin provides [Key].
func Plugin() plugin.Definition {
	return plugin.Define("user-approval", config{Policy: Ask}, func(c *cordis.Context, config config) error {
		s := &Service{c, config.Policy}
		return errors.Join(
			prompt.Key.Use(c).Context(c, prompt.Section{Name: "approval:policy", Order: 115, Compute: s.describe}),
			agent.Created.On(c, delegate),
			Key.Provide(c, s),
		)
	}, prompt.Key)
}

// delegate keeps a child from ever asking for more than it was given.
func delegate(a *agent.Agent) error {
	delegated := PolicyChange{Never, "delegation"}
	if own, _ := PolicySet.Last(a.Session()); a.Owner() == nil || own == delegated {
		return nil
	}
	return PolicySet.Append(a.Session(), delegated)
}

// Policy returns the session's own policy, or else the configured one.
func (s *Service) Policy(a *agent.Agent) Policy {
	own, _ := PolicySet.Last(a.Session())
	return cmp.Or(own.Policy, s.fallback)
}

func (s *Service) describe(a *agent.Agent) string {
	if s.Policy(a) == Ask {
		return "Approval policy: ask. An action that needs approval is put to the user, " +
			"and is refused if nobody is there to answer."
	}
	return "Approval policy: never. Approvals are off: " +
		"an action that needs one is rejected without asking anybody, so do not set sandbox_permissions."
}

// Approve implements [tools.Approver].
func (s *Service) Approve(ctx context.Context, call *tools.Call, reason string) error {
	return s.ApproveAction(ctx, call, reason, Action{})
}

// ApproveAction is [Service.Approve] for a call that a rule may allow.
func (s *Service) ApproveAction(ctx context.Context, call *tools.Call, reason string, action Action) error {
	question := Question{ToolName: call.Name, CallID: call.ID, Reason: reason}
	request := Request{Question: question, Agent: call.Agent, action: action}
	if json.Valid(call.Args) {
		request.Arguments = call.Args
	}
	outcome, err := s.Request(ctx, request)
	what := cmp.Or(reason, "run "+call.Name)
	switch {
	case err != nil:
		return err
	case outcome.Allows():
		return nil
	case outcome == Rejected && s.Policy(call.Agent) != Ask:
		return tools.Denied.Errorf("approval was rejected (%s), "+
			"because approvals are off in this session. Do not ask again", what)
	case outcome == Rejected:
		return tools.Denied.Errorf("the user rejected this call (%s). "+
			"That is final: do not retry it or work around it", what)
	case outcome == Cancelled:
		return tools.Denied.Errorf("the request for approval was cancelled (%s), so the call did not run", what)
	}
	return tools.Denied.Errorf("this call requires approval (%s), "+
		"but nobody is available to give it. Go on without it, or report what you need", what)
}

// Request asks on behalf of an agent that is in a turn. It fills in the ID.
func (s *Service) Request(ctx context.Context, request Request) (Outcome, error) {
	if request.Agent == nil {
		return Unavailable, tools.Denied.Errorf("%s requires approval, "+
			"which only an agent can ask for", request.ToolName)
	}
	request.ID = uuid.NewString()
	log := request.Agent.Session()
	err := log.Update(func(tx *session.Tx) error {
		if _, open := tx.OpenTurn(); !open {
			return tools.Denied.Errorf("%s requires approval, "+
				"which can be asked for only during a turn", request.ToolName)
		}
		_, err := Asked.Add(tx, request.Question)
		return err
	})
	if err != nil {
		return Unavailable, err
	}
	outcome, rule := s.decide(ctx, request)
	if err := Decided.Append(log, Decision{request.ID, outcome, rule}); err != nil {
		return Unavailable, err
	}
	return outcome, nil
}

// decide goes by the policy, then by the rules, then by a person.
func (s *Service) decide(ctx context.Context, request Request) (Outcome, *Rule) {
	if ctx.Err() != nil {
		return Cancelled, nil
	} else if s.Policy(request.Agent) != Ask {
		return Rejected, nil
	}
	memory, ok := MemoryKey.Get(s.c)
	if ok {
		var allowing *Rule
		if allowing, request.Offer = memory.Recall(ctx, request.Agent, request.action); allowing != nil {
			return AllowedByRule, allowing
		}
	}
	if preview := request.action.Preview; preview != nil {
		request.Change = preview()
	}
	outcome := ask(ctx, request)
	if outcome != AllowedForSession && outcome != AllowedInProject {
		return outcome, nil
	}
	if request.Offer == nil {
		return AllowedOnce, nil
	}
	rule := *request.Offer
	rule.Scope = Session
	if outcome == AllowedInProject {
		rule.Scope = Project
	}
	if err := memory.Remember(request.Agent, rule); err != nil {
		s.c.Logger().Warn("the call is allowed only this once, because its rule cannot be saved", "error", err)
		return AllowedOnce, nil
	}
	return outcome, &rule
}

func ask(ctx context.Context, request Request) Outcome {
	answer := make(chan Outcome, 1)
	go func() { // An answerer that ignores ctx must not hold up the turn.
		c := request.Agent.Context()
		nobody := func(context.Context) (Outcome, error) { return Unavailable, nil }
		outcome, err := Requested.Run(ctx, c, request, nobody)
		if err != nil && ctx.Err() == nil {
			c.Logger().Warn("cannot ask for approval", "error", err)
		}
		if err != nil || !outcome.Allows() && outcome != Rejected && outcome != Cancelled {
			outcome = Unavailable
		}
		answer <- outcome
	}()
	select {
	case outcome := <-answer:
		if ctx.Err() == nil {
			return outcome
		}
	case <-ctx.Done():
	}
	return Cancelled
}
