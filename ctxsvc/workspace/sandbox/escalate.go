package sandbox

import (
	"context"
	"fmt"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Escalation is embedded in the arguments of a tool that may ask to leave the
// sandbox for one call.
type Escalation struct {
	Permissions   Mode   `json:"sandbox_permissions,omitzero" enum:"read-only,workspace-write,danger-full-access" doc:"Only to retry a call that the sandbox denied."`
	Justification string `json:"justification,omitzero" doc:"Why, for the user. Only with sandbox_permissions."`
}

// Resolve returns the policy that a call runs under: the agent's own, or the wider
// one that the call asks for, once a person has approved. After an error the call
// must not run. To ask for no more than the agent has is to ask for nothing.
// The action, whose mode is filled in here, is what the call would do.
func (e Escalation) Resolve(
	ctx context.Context, c *cordis.Context, call *tools.Call, policies Policies, action approval.Action,
) (Policy, error) {
	if e.Permissions == "" && e.Justification != "" {
		return Policy{}, tools.InvalidArgs.Errorf("justification is only valid together with sandbox_permissions")
	}
	if e.Permissions == "" || !e.Permissions.WiderThan(policies.Mode(call.Agent)) {
		return policies.Resolve(call.Agent), nil
	}
	if err := e.approve(ctx, c, call, action); err != nil {
		return Policy{}, err
	}
	// It is resolved only now, since the approval may have taken long.
	policy := policies.Resolve(call.Agent)
	policy.Mode = e.Permissions
	return policy, nil
}

func (e Escalation) approve(ctx context.Context, c *cordis.Context, call *tools.Call, action approval.Action) error {
	if strings.TrimSpace(e.Justification) == "" {
		return tools.InvalidArgs.Errorf("sandbox_permissions requires a justification that is not blank")
	}
	approver, ok := tools.ApproverKey.Get(c)
	if !ok {
		return tools.Denied.Errorf("escalating to %s needs approval, and there is nobody to ask", e.Permissions)
	}
	reason := fmt.Sprintf("escalate sandbox to %s: %s", e.Permissions, e.Justification)
	if service, ok := approver.(*approval.Service); ok {
		action.Mode = string(e.Permissions)
		return service.ApproveAction(ctx, call, reason, action)
	}
	return approver.Approve(ctx, call, reason)
}

// DenialMarker is the line that tells a model that the sandbox refused something.
func DenialMarker(mode Mode) string {
	return fmt.Sprintf("[sandbox: file access denied under %s mode]", mode)
}

// NetworkDenialMarker takes the place of [DenialMarker] if what was refused is the network.
const NetworkDenialMarker = "[sandbox: network access denied; only danger-full-access has the network]"

// EscalationHint is the line that follows [DenialMarker].
const EscalationHint = "[sandbox: escalation available. If the task needs this access, " +
	"repeat the same call once with " +
	"sandbox_permissions (the narrowest mode that will do) and a justification; the user is then asked to approve it]"

// UndoneMarker is the line that tells a model of one thing that a [Watch] undid.
func UndoneMarker(undone string) string {
	return "[sandbox: " + undone + ": such a change could run code outside the sandbox later]"
}
