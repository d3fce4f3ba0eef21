package agent

import (
	"cmp"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
)

// Options choose an agent's model.
type Options struct {
	Provider        string `json:"provider,omitzero" doc:"the route to a model server, such as deepseek-official or ollama"`
	Model           string `json:"model,omitzero" doc:"the model's id at that provider"`
	ReasoningEffort string `json:"reasoningEffort,omitzero" doc:"how hard the model thinks; the provider's choice by default"`
	MaxTokens       int    `json:"maxTokens,omitzero" min:"1" doc:"the output cap of a reply, in tokens; the provider's choice by default"`
}

// Selection returns the config that the agent's next request starts from.
func (a *Agent) Selection() (config llm.Config) {
	a.session.View(func(*session.Tx) { config = a.selection })
	return config
}

// Select chooses the model for the agent's next request and those after it.
// Options that name no model keep the one in the log, and an effort that was
// chosen before is kept while the model stays the same.
func (a *Agent) Select(options Options) {
	a.session.Mutate(func(tx *session.Tx) {
		var logged llm.Config
		if last := tx.Preamble(); last != nil {
			logged = last.Chosen()
		}
		if options == (Options{}) {
			a.selection = logged
			return
		}
		a.selection = llm.Config{
			Provider:        options.Provider,
			Model:           options.Model,
			ReasoningEffort: options.ReasoningEffort,
			MaxTokens:       options.MaxTokens,
		}
		if options.ReasoningEffort == "" && logged.Provider == options.Provider && logged.Model == options.Model {
			a.selection.ReasoningEffort = logged.ReasoningEffort
		}
	})
}

// Choose is [Agent.Select] for a person's choice, in which what is left empty stays
// as it is, though an effort or output cap does not pass to another model, which it
// may not suit. It changes nothing unless an adapter accepts the result.
func (a *Agent) Choose(models *llm.Service, wanted Options) (*llm.Route, error) {
	current := a.Selection()
	next := llm.Config{Provider: cmp.Or(wanted.Provider, current.Provider), Model: cmp.Or(wanted.Model, current.Model)}
	if next.Provider == current.Provider && next.Model == current.Model {
		next = current
	}
	next.ReasoningEffort = cmp.Or(wanted.ReasoningEffort, next.ReasoningEffort)
	next.MaxTokens = cmp.Or(wanted.MaxTokens, next.MaxTokens)
	if _, err := models.Resolve(next); err != nil {
		return nil, err
	}
	a.Select(Options{
		Provider:        next.Provider,
		Model:           next.Model,
		ReasoningEffort: next.ReasoningEffort,
		MaxTokens:       next.MaxTokens,
	})
	return models.Resolve(a.Selection())
}

// RequestCache is for the requests of the agent's steps, one after another.
func (a *Agent) RequestCache() *llm.Cache { return &a.cache }
