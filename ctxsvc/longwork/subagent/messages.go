package subagent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

// Task returns the message that gives a child its work. It is not a person's, so
// it carries none of a person's authority.
func Task(parent *agent.Agent, task string) *llm.Message {
	return relay("coordinator", "relay", parent.ID(), task)
}

// relay returns a message from one agent to another.
func relay(kind, form, senderID, content string) *llm.Message {
	extra := map[string]json.RawMessage{"senderSessionId": jsonx.Must(senderID)}
	return llm.NewText(llm.Source{Kind: kind, Form: form, Extra: extra}, content)
}

// Followup gives a child of parent a later turn, reviving it from its log if need be.
func (s *Service) Followup(ctx context.Context, parent *agent.Agent, childID string, m *llm.Message) error {
	for ctx.Err() == nil {
		if s.agents.Get(parent.ID()) != parent {
			return Unauthorized.Errorf("the sender is not a live agent")
		}
		act, fresh := s.claim(childID)
		if fresh {
			return s.revive(act, parent, m)
		}
		if handled, err := act.deliver(parent, m); handled {
			return err
		}
		select { // This waits for the end of this activation, after which another can begin.
		case <-act.done:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// deliver queues a message, unless the activation has failed or settled.
func (act *activation) deliver(sender *agent.Agent, m *llm.Message) (handled bool, err error) {
	<-act.ready
	if act.child == nil {
		return false, nil
	}
	if act.child.Owner() != sender {
		return true, errNotYours(act.id)
	}
	err = act.child.Session().Update(func(tx *session.Tx) error {
		if act.closing {
			return nil
		}
		handled = true
		return act.child.Send(tx, agent.NextTurn, m, true)
	})
	return handled, err
}

func errNotYours(childID string) error {
	return Unauthorized.Errorf("agent %s is not one of your own subagents", childID)
}

// Interrupt cancels a continuable child's turn and keeps its inbox, without
// waiting. A nil ancestor means that a person asks. An absent child needs nothing.
func (s *Service) Interrupt(childID string, ancestor *agent.Agent) error {
	child := s.agents.Get(childID)
	if child == nil {
		return nil
	}
	cause, allowed := session.Cause{Kind: agent.ByUser}, child.Owner() != nil
	if ancestor != nil {
		cause.Kind, allowed = agent.ByParent, descends(child, ancestor)
	}
	if !allowed {
		return errNotYours(childID)
	}
	if descriptor, _ := Described.Last(child.Session()); descriptor.Mode == Continuable {
		child.Cancel(cause, true)
	}
	return nil
}

func descends(child, ancestor *agent.Agent) bool {
	for above := child.Owner(); above != nil; above = above.Owner() {
		if above == ancestor {
			return true
		}
	}
	return false
}

// Report sends a child's message one level up. A quiet one does not wake the parent.
func (s *Service) Report(child *agent.Agent, content string, quiet bool) (messageID string, err error) {
	parent := child.Owner()
	if parent == nil || s.agents.Get(child.ID()) != child {
		return "", Unauthorized.Errorf("only a live subagent can report")
	}
	report := fmt.Sprintf("Background subagent %s reports:\n%s", child.ID(), content)
	m := relay("subagent-report", "relay", child.ID(), report)
	m.Source.Display = &wire.Display{Kind: wire.ShowChild, Subject: labelOf(child) + ": " + text.Line(content, 200)}
	send := func(tx *session.Tx) error { return parent.Send(tx, agent.NextStep, m, !quiet) }
	if err := parent.Session().Update(send); err != nil {
		return "", ParentUnavailable.Errorf("the report was not delivered: %s", err)
	}
	return m.ID, nil
}

// settlement tells a parent how its child ended. The model needs the child's id, and a person its label.
func settlement(child *agent.Agent, result Result) *llm.Message {
	phrases := map[StopReason]string{
		Completed: "finished",
		Aborted:   "was stopped",
		MaxTokens: "ran out of tokens",
		Refusal:   "declined its task",
	}
	how, known := phrases[result.StopReason]
	if !known {
		how = fmt.Sprintf("failed (%s: %s)", result.Cause.Code, result.Cause.Message)
	}
	closing := "It left no closing message."
	if result.Output != "" {
		closing = "Its closing message:\n" + result.Output
	}
	notice := fmt.Sprintf("Background subagent %s %s. %s", child.ID(), how, closing)
	m := relay("subagent-settled", "notice", child.ID(), notice)
	m.Source.Extra["stopReason"] = jsonx.Must(result.StopReason)
	m.Source.Display = &wire.Display{Kind: wire.ShowChild, Subject: labelOf(child) + ": " + text.Line(how, 200)}
	return m
}

func labelOf(child *agent.Agent) string {
	descriptor, _ := Described.Last(child.Session())
	return text.Line(cmp.Or(descriptor.Label, child.ID()), 80)
}
