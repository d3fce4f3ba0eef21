package tools

import (
	"context"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// formsOf returns a call, followed by its [Tool.Equivalent] if it has one.
func (s *Service) formsOf(call *Call) ([]*Call, error) {
	if call.Tool == nil || call.Tool.Equivalent == nil {
		return []*Call{call}, nil
	}
	name, args := call.Tool.Equivalent(call)
	other := &Call{
		ID: call.ID, Name: name, Args: jsonx.Must(args), Tool: s.Get(call.Agent, name),
		Agent: call.Agent, Parent: call.Parent, ByPerson: call.ByPerson,
	}
	if other.Tool == nil {
		return nil, Denied.Errorf("%s does what %s does, and this agent does not have that tool", call.Name, name)
	}
	return []*Call{call, other}, nil
}

// consult returns the strictest decision of the policies on the forms of one call, so that
// a person is asked at most once.
func consult(ctx context.Context, c *cordis.Context, forms []*Call) (strictest Decision, _ error) {
	allow := func(context.Context) (Decision, error) { return Decision{}, nil }
	for at, form := range forms {
		decision, err := PreExecute.Run(ctx, c, form, allow)
		if err != nil || decision.Deny {
			return decision, err
		}
		if !strictest.Ask {
			strictest = decision
		}
		if at > 0 {
			forms[0].adoptContexts(form)
		}
	}
	return strictest, nil
}

func (c *Call) adoptContexts(from *Call) {
	from.mu.Lock()
	defer from.mu.Unlock()
	for _, m := range from.contexts {
		c.Defer(m)
	}
}
