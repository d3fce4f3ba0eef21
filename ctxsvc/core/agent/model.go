package agent

import (
	"cmp"
	"slices"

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

func (o Options) config() llm.Config {
	return llm.Config{Provider: o.Provider, Model: o.Model, ReasoningEffort: o.ReasoningEffort, MaxTokens: o.MaxTokens}
}

// ModelChosen logs a person's choice, so that it holds even if no request follows
// before the session is closed.
const ModelChosen session.Type[Options] = "agent/model"

// LoggedModel returns the model that a log leaves its session on: that of the last
// choice, unless a step that began after it used another.
func LoggedModel(events []session.Event) llm.Config {
	var requested llm.Config
	for _, e := range slices.Backward(events) {
		switch {
		case ModelChosen.Is(e):
			if chosen, err := ModelChosen.Read(e); err == nil {
				return chosen.config()
			}
		case session.RequestHeader.Is(e) && requested.Model == "":
			if change, err := session.RequestHeader.Read(e); err == nil && change.Header != nil {
				requested = change.Header.Chosen()
			}
		case session.StepStart.Is(e) && requested.Model != "":
			return requested
		}
	}
	return requested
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
		logged := LoggedModel(tx.Events())
		if options == (Options{}) {
			a.selection = logged
			return
		}
		a.selection = options.config()
		if options.ReasoningEffort == "" && logged.Provider == options.Provider && logged.Model == options.Model {
			a.selection.ReasoningEffort = logged.ReasoningEffort
		}
	})
}

// Choose makes and logs a person's choice. What is left empty stays as it is, though
// an effort or output cap does not pass to another model, which it may not suit.
// Nothing changes unless an adapter accepts the result.
func (a *Agent) Choose(models *llm.Service, wanted Options) (*llm.Route, error) {
	current := a.Selection()
	wanted.Provider = cmp.Or(wanted.Provider, current.Provider)
	wanted.Model = cmp.Or(wanted.Model, current.Model)
	if wanted.Provider == current.Provider && wanted.Model == current.Model {
		wanted.ReasoningEffort = cmp.Or(wanted.ReasoningEffort, current.ReasoningEffort)
		wanted.MaxTokens = cmp.Or(wanted.MaxTokens, current.MaxTokens)
	}
	route, err := models.Resolve(wanted.config())
	if err != nil {
		return nil, err
	}
	return route, a.session.Update(func(tx *session.Tx) error {
		if _, err := ModelChosen.Add(tx, wanted); err != nil {
			return err
		}
		a.selection = wanted.config()
		return nil
	})
}

// ChooseByName is [Agent.Choose] for a name as people write it, [provider/]model.
// An empty name keeps the model.
func (a *Agent) ChooseByName(models *llm.Service, name, effort string) (*llm.Route, error) {
	if name == "" {
		return a.Choose(models, Options{ReasoningEffort: effort})
	}
	provider, model, err := models.ParseModel(name, a.Selection())
	if err != nil {
		return nil, err
	}
	return a.Choose(models, Options{Provider: provider, Model: model, ReasoningEffort: effort})
}

// RequestCache is for the requests of the agent's steps, one after another.
func (a *Agent) RequestCache() *llm.Cache { return &a.cache }
