// Package repeat tells a model when it keeps making the same call.
package repeat

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/agent/peragent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/schema"
)

const name = "repeat-tool-reminder"

type config struct {
	Thresholds            []int    `json:"thresholds,omitzero" doc:"the lengths of a run of equal calls at which to remind"`
	ArgumentsPreviewChars int      `json:"argumentsPreviewChars,omitzero" min:"1" doc:"how much of the arguments a reminder quotes"`
	Include               []string `json:"include,omitzero" doc:"the tools whose calls count, with * for any text; all by default"`
	Exclude               []string `json:"exclude,omitzero" doc:"tools whose calls neither count nor end a run"`
}

func (c config) Validate() error {
	if len(c.Thresholds) == 0 || slices.Min(c.Thresholds) < 2 {
		const problem = "must list one or more numbers, each at least 2"
		return schema.Violations{{Path: schema.Path{"thresholds"}, Problem: problem}}
	}
	return nil
}

func (c config) counts(tool string) bool {
	matches := func(pattern string) bool { ok, _ := path.Match(pattern, tool); return ok }
	return (len(c.Include) == 0 || slices.ContainsFunc(c.Include, matches)) && !slices.ContainsFunc(c.Exclude, matches)
}

// streak is a run of equal calls.
type streak struct {
	tool      string
	canonical []byte // their arguments
	count     int
}

type reminder struct {
	config
	streaks peragent.State[streak]
}

// Plugin adds the reminders. It never blocks a call.
func Plugin() plugin.Definition {
	defaults := config{Thresholds: []int{3, 5, 8}, ArgumentsPreviewChars: 500}
	return plugin.Define(name, defaults, func(c *cordis.Context, config config) error {
		r := &reminder{config: config}
		return errors.Join(
			r.streaks.Attach(c),
			tools.PostExecute.On(c, r.review, cordis.Prepend),
			agent.Claimed.On(c, r.forgive),
		)
	})
}

// forgive ends a streak when a person speaks, who may well have asked for the call again.
func (r *reminder) forgive(change agent.InboxChange) error {
	if change.Message.IsPrompt() {
		s, unlock := r.streaks.Lock(change.Agent)
		defer unlock()
		*s = streak{}
	}
	return nil
}

const reminderText = "You have repeated the same tool call %d times in a row: %s %s\n" +
	"Repeating it is unlikely to change the outcome. Study the last result, then try a different approach " +
	"or different arguments, or finish and say what stands in the way."

func (r *reminder) review(ctx context.Context, o tools.Outcome, next cordis.Next[tools.Review]) (tools.Review, error) {
	review, err := next(ctx)
	if o.Call.Agent == nil || o.Call.Parent != nil || !r.counts(o.Call.Name) {
		return review, err
	}
	s, unlock := r.streaks.Lock(o.Call.Agent)
	defer unlock()
	args := canonical(o.Call.Args)
	if s.tool != o.Call.Name || !bytes.Equal(s.canonical, args) {
		*s = streak{tool: o.Call.Name, canonical: args}
	}
	s.count++
	if slices.Contains(r.Thresholds, s.count) {
		notice := fmt.Sprintf(reminderText, s.count, s.tool, text.Clip(string(o.Call.Args), r.ArgumentsPreviewChars))
		source := llm.Source{Kind: llm.FromPlugin, Plugin: name, Form: "notice"}
		review.Contexts = append(slices.Clip(review.Contexts), llm.NewText(source, notice))
	}
	return review, err
}

// canonical sorts the keys of arguments that are JSON.
func canonical(args []byte) []byte {
	if value, err := jsonx.Decode[any](args); err == nil {
		return jsonx.Must(value)
	}
	return args
}
