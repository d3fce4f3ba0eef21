package engine

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/script"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/schema"
)

const (
	maxLabelChars = 48 // of a label taken from the prompt
	maxRefusals   = 10_000

	ranAway fault.Code = "RAN_AWAY" // ends a run at maxRefusals
)

// call is an accepted agent() call.
type call struct {
	step
	seq                  int
	prompt, label, phase string
	options              agent.Options
	schema               json.RawMessage
	isolation            string
	hold                 bool // The script will decide whether to merge.
}

// agent accepts a call and queues it for a slot.
func (r *run) agent(arg json.RawMessage, reply script.Reply) {
	call, options, err := r.readCall(arg)
	switch {
	case r.ctx.Err() != nil:
		reply(nil, errCancelled())
	case err != nil:
		r.refuse(reply, err)
	case int64(r.accepted) >= r.maxAgents:
		const message = "this run has reached its cap of %d agent() calls (maxTotalAgents)"
		r.refuse(reply, workflow.AgentCap.Errorf(message, r.maxAgents))
	default:
		r.accepted++
		call.seq = r.accepted
		if stored, ok := r.replay.begin(&call.step, reply, call.prompt, options); ok {
			r.reused++
			reused := wire.WorkflowProgress{Seq: call.seq, Label: call.label, Phase: call.phase, ChildID: stored.ID}
			r.announce(wire.WorkflowReused, reused)
			r.recallChanges(call.seq, call.label, stored)
			return
		}
		r.slots.enqueue(call)
	}
}

// refuse fails a call. A script that pays no heed, because it retries for ever or has
// made a flood of calls without waiting, is ended before it fills its memory.
func (r *run) refuse(reply script.Reply, err error) {
	r.refused++
	if r.refused >= maxRefusals {
		const message = "WorkflowError: %d agent() calls were refused, the last because %v [%s]"
		r.interrupt(ranAway.Errorf(message, maxRefusals, err, fault.CodeOf(err)))
	} else {
		reply(nil, err)
	}
}

func errCancelled() error { return workflow.Cancelled.Errorf("the workflow was cancelled") }

// readCall also returns the options as they were given: name and value, in order of name.
func (r *run) readCall(arg json.RawMessage) (_ *call, sorted []any, _ error) {
	given, options, err := splitCall(arg)
	if err != nil {
		return nil, nil, err
	}
	firstLine, _, _ := strings.Cut(given.Prompt, "\n")
	c := &call{step: step{newest: given.Newest}, prompt: given.Prompt, phase: r.phase}
	c.label = text.Clip(strings.TrimSuffix(firstLine, "\r"), maxLabelChars)
	fields := map[string]*string{
		"label":     &c.label,
		"phase":     &c.phase,
		"provider":  &c.options.Provider,
		"model":     &c.options.Model,
		"isolation": &c.isolation,
	}
	names := slices.Sorted(maps.Keys(options))
	for _, name := range names {
		if fields[name] == nil && name != "schema" && name != "merge" {
			return nil, nil, unsupportedOption(name)
		}
		// A result with no isolation serves a call that can do without it.
		if name != "isolation" || string(options[name]) != `"`+autoIsolation+`"` {
			sorted = append(sorted, name, options[name])
		}
	}
	for _, name := range names {
		if field := fields[name]; field != nil && !decodesAs('"', options[name], field) {
			return nil, nil, workflow.InvalidArgument.Errorf("agent() option %q must be a string", name)
		}
	}
	if err := c.readIsolation(options); err != nil {
		return nil, nil, err
	}
	// The label outlives the prompt, so it must not share the prompt's memory.
	c.label = strings.Clone(text.Clip(c.label, maxTitleChars))
	c.phase = text.Clip(c.phase, maxTitleChars)
	c.schema, err = r.checkSchema(options["schema"])
	return c, sorted, err
}

func (c *call) readIsolation(options map[string]json.RawMessage) error {
	merge := string(options["merge"])
	switch c.hold = merge == "false"; {
	case options["isolation"] != nil && c.isolation != wire.Worktree && c.isolation != autoIsolation:
		const unknown = `agent() option "isolation" must be "worktree" or "auto", not %.80q`
		return workflow.UnsupportedOption.Errorf(unknown, c.isolation)
	case merge != "" && merge != "true" && merge != "false":
		return workflow.InvalidArgument.Errorf(`agent() option "merge" must be true or false`)
	case merge != "" && c.isolation != wire.Worktree:
		return workflow.InvalidArgument.Errorf(`agent() option "merge" needs isolation: 'worktree'`)
	}
	return nil
}

func splitCall(arg json.RawMessage) (_ stepRequest, options map[string]json.RawMessage, _ error) {
	given, err := jsonx.Decode[stepRequest](arg)
	if err != nil || given.Options != nil && !decodesAs('{', given.Options, &options) {
		return given, nil, workflow.InvalidArgument.Errorf("agent() options must be an object")
	}
	return given, options, nil
}

// decodesAs looks at the first byte too, because null decodes as anything.
func decodesAs(first byte, raw json.RawMessage, target any) bool {
	return raw[0] == first && jsonx.Unmarshal(raw, target) == nil
}

// checkSchema lets the calls of a fan-out share one check and one copy.
func (r *run) checkSchema(raw json.RawMessage) (json.RawMessage, error) {
	if raw == nil {
		return nil, nil
	}
	if !bytes.Equal(raw, r.lastSchema) {
		if _, err := schema.CompileObject(raw); err != nil {
			return nil, workflow.UnsupportedSchema.Errorf("agent() cannot use this schema: %w", err)
		}
		r.lastSchema = raw
	}
	return r.lastSchema, nil
}

func unsupportedOption(name string) error {
	problem := "is unknown"
	if name == "effort" || name == "agentType" {
		problem = "is known but not supported by this engine"
	}
	const supported = "label, phase, schema, provider, model, isolation, merge"
	return workflow.UnsupportedOption.Errorf("agent() option %q %s (supported: %s)", text.Clip(name, 80), problem, supported)
}
