package session

import (
	"bytes"
	"slices"
)

// The types and values are spelt out because they belong to plugins, which need not be mounted.
const (
	approvalPolicy = "approval/policy"
	approvalRules  = "approval/rules"
	fullAccess     = "danger-full-access"
)

// permission is the last event of a type in some log, with what it sets.
type permission struct {
	event Event
	value struct {
		Mode   string `json:"mode"`
		Policy string `json:"policy"`
	}
}

func lastPermission(events []Event, eventType string) (p permission) {
	for _, e := range slices.Backward(events) {
		if e.Type == eventType && e.decode(&p.value) == nil {
			p.event = e
			break
		}
	}
	return p
}

// narrow gives the seed of a fork the permissions that its source has now, except
// that a seed with a narrower sandbox keeps that.
func narrow(seed, source []Event, at int64) []Event {
	modes := []string{"read-only", "workspace-write", fullAccess, ""} // A log without one may get any.
	earlier := lastPermission(seed, sandboxMode).value.Mode
	mode, approval := lastPermission(source, sandboxMode), lastPermission(source, approvalPolicy)
	carried := []permission{mode, approval}
	if slices.Index(modes, earlier) < slices.Index(modes, mode.value.Mode) {
		carried = nil
		// With full access, approvals are off only because none is needed.
		if approval.value.Policy == "never" && mode.value.Mode != fullAccess {
			carried = []permission{approval}
		}
	}
	for _, p := range carried {
		if p.event.Type != "" && lastPermission(seed, p.event.Type).value != p.value {
			seed = append(slices.Clip(seed), Event{Type: p.event.Type, Seq: len(seed), Time: at, Data: p.event.Data})
		}
	}
	// A rule that was removed after the seed ends must not come back.
	rules := lastPermission(source, approvalRules).event
	if !bytes.Equal(rules.Data, lastPermission(seed, approvalRules).event.Data) {
		carry := Event{Type: approvalRules, Seq: len(seed), Time: at, Data: rules.Data, Ignorable: true}
		seed = append(slices.Clip(seed), carry)
	}
	return seed
}
