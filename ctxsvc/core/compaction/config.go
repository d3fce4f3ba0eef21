package compaction

import (
	"cmp"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/runtime/schema"
)

type config struct {
	Auto bool `json:"auto,omitempty" doc:"compact when the context window fills or overflows"`
	policy
	ModelPolicies []modelPolicy `json:"modelPolicies,omitzero" doc:"what differs for particular models"`
}

type policy struct {
	ThresholdRatio     *float64 `json:"thresholdRatio,omitzero" doc:"the share of the context window at which compaction starts"`
	RetainRatio        *float64 `json:"retainRatio,omitzero" doc:"the share of the window that is kept word for word: 0.16, unless retainTokens is given"`
	RetainTokens       *int     `json:"retainTokens,omitzero" min:"0" doc:"the same, in tokens"`
	MaxTokens          int      `json:"maxTokens,omitzero" min:"1" doc:"the output cap of a summary"`
	CompactionRetries  *int     `json:"compactionRetries,omitzero" min:"0" doc:"further summaries, while the window is still too full"`
	MaxOverflowRetries *int     `json:"maxOverflowRetries,omitzero" min:"0" doc:"how often a step that overflows is compacted and sent again"`
	SummaryProvider    string   `json:"summarizationProvider,omitzero" doc:"who writes summaries, if not the session's own model"`
	SummaryModel       string   `json:"summarizationModel,omitzero" doc:"the model that writes them; give both or neither"`
}

type modelPolicy struct {
	Provider string `json:"provider" doc:"the provider that this policy is for"`
	Model    string `json:"model" doc:"the model that this policy is for"`
	policy
}

const defaultRetainRatio = 0.16

func defaults() config {
	return config{Auto: true, policy: policy{
		ThresholdRatio:     new(0.8),
		CompactionRetries:  new(1),
		MaxOverflowRetries: new(1),
	}}
}

// over fills in from base what p leaves out.
func (p policy) over(base policy) policy {
	p.ThresholdRatio = cmp.Or(p.ThresholdRatio, base.ThresholdRatio)
	p.MaxTokens = cmp.Or(p.MaxTokens, base.MaxTokens)
	p.CompactionRetries = cmp.Or(p.CompactionRetries, base.CompactionRetries)
	p.MaxOverflowRetries = cmp.Or(p.MaxOverflowRetries, base.MaxOverflowRetries)
	if p.RetainRatio == nil && p.RetainTokens == nil {
		p.RetainRatio, p.RetainTokens = base.RetainRatio, base.RetainTokens
	}
	if p.SummaryProvider == "" && p.SummaryModel == "" {
		p.SummaryProvider, p.SummaryModel = base.SummaryProvider, base.SummaryModel
	}
	return p
}

func (c config) find(provider, model string) int {
	matches := func(p modelPolicy) bool { return p.Provider == provider && p.Model == model }
	return slices.IndexFunc(c.ModelPolicies, matches)
}

func (c config) policyFor(call llm.Config) policy {
	if i := c.find(call.Provider, call.Model); i >= 0 {
		return c.ModelPolicies[i].over(c.policy)
	}
	return c.policy
}

func (p policy) retainRatio() float64 { return *cmp.Or(p.RetainRatio, new(defaultRetainRatio)) }

// budget returns the size at which to compact, and how much of it to keep.
func (p policy) budget(route *llm.Route) (threshold, retain int) {
	window := float64(route.ContextWindow)
	threshold = int(window * *p.ThresholdRatio)
	retain = *cmp.Or(p.RetainTokens, new(int(window*p.retainRatio())))
	// An API refuses a request whose output cap does not fit beside it. A cap that
	// leaves no room at all cannot be one that this API counts.
	if room := (route.ContextWindow - route.Config.MaxTokens) / 20 * 19; route.Config.MaxTokens > 0 && room > retain {
		threshold = min(threshold, room)
	}
	return threshold, retain
}

// Validate implements [plugin.Validator].
func (c config) Validate() error {
	found := c.check()
	for i, p := range c.ModelPolicies {
		if c.find(p.Provider, p.Model) != i {
			const problem = "must not repeat another's provider and model"
			found = append(found, schema.Violation{Path: schema.Path{"modelPolicies", i}, Problem: problem})
		}
		found = append(found, p.over(c.policy).check("modelPolicies", i)...)
	}
	return found.Err()
}

func (p policy) check(at ...any) schema.Violations {
	refuse := func(key, problem string) schema.Violations {
		return schema.Violations{{Path: append(slices.Clip(at), key), Problem: problem}}
	}
	switch {
	case *p.ThresholdRatio <= 0 || *p.ThresholdRatio > 1:
		return refuse("thresholdRatio", "must be above 0 and at most 1")
	case p.RetainRatio != nil && p.RetainTokens != nil:
		return refuse("retainTokens", "cannot be given together with retainRatio")
	case p.RetainTokens == nil && (p.retainRatio() < 0 || p.retainRatio() >= *p.ThresholdRatio):
		return refuse("retainRatio", "must be at least 0 and below thresholdRatio (it is 0.16 unless given)")
	case (p.SummaryProvider == "") != (p.SummaryModel == ""):
		return refuse("summarizationModel", "and summarizationProvider must be given together")
	}
	return nil
}
