package conversation

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/workspace/presets"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// Choice is the model and the permission preset of a session.
type Choice struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Effort   string `json:"effort"`
	Preset   string `json:"preset"`
}

func (c *Choice) setModel(config llm.Config) {
	c.Provider, c.Model, c.Effort = config.Provider, config.Model, config.ReasoningEffort
}

// Choose applies the parts of a choice that are not empty. They are logged, so they
// hold when the session is opened again.
func (conv *Conversation) Choose(choice Choice) error {
	if choice.Model != "" || choice.Effort != "" {
		models, err := apps.Need(conv.ctl.c(), llm.Key)
		if err != nil {
			return err
		}
		wanted := agent.Options{Provider: choice.Provider, Model: choice.Model, ReasoningEffort: choice.Effort}
		if _, err := conv.agent.Choose(models, wanted); err != nil {
			return err
		}
	}
	if choice.Preset == "" {
		return nil
	}
	return conv.ChoosePreset(choice.Preset)
}

// ChooseModel is [Conversation.Choose] for a name as people write it, [provider/]model.
func (conv *Conversation) ChooseModel(name, effort string) error {
	if name == "" && effort == "" {
		return nil
	}
	models, err := apps.Need(conv.ctl.c(), llm.Key)
	if err != nil {
		return err
	}
	_, err = conv.agent.ChooseByName(models, name, effort)
	return err
}

// ChoosePreset changes what the agent may do without asking.
func (conv *Conversation) ChoosePreset(name string) error {
	service, err := apps.Need(conv.ctl.c(), presets.Key)
	if err != nil {
		return err
	}
	return service.Select(conv.agent, name)
}

// Model is one that a person can choose.
type Model struct {
	llm.Model
	Provider string `json:"provider"`
	Effort   string `json:"effort,omitzero"` // its default
}

// Models returns the models that the providers list.
func (ctl *Controller) Models() (models []Model) {
	service, ok := llm.Key.Get(ctl.c())
	if !ok {
		return nil
	}
	for _, adapter := range service.Adapters() {
		if adapter.Models == nil {
			continue
		}
		for _, offered := range adapter.Models() {
			entry := Model{Model: offered, Provider: adapter.Provider}
			if route, err := service.Resolve(llm.Config{Provider: adapter.Provider, Model: offered.ID}); err == nil {
				entry.Effort = route.Config.ReasoningEffort
			}
			models = append(models, entry)
		}
	}
	return models
}

// Presets returns the names of the permission presets, the strictest first.
func (ctl *Controller) Presets() []string {
	service, ok := presets.Key.Get(ctl.c())
	if !ok {
		return nil
	}
	table := service.List()
	modes := []sandbox.Mode{sandbox.ReadOnly, sandbox.WorkspaceWrite, sandbox.FullAccess}
	rank := func(name string) int { return slices.Index(modes, table[name].Sandbox) }
	return slices.SortedFunc(maps.Keys(table), func(a, b string) int {
		return cmp.Or(rank(a)-rank(b), strings.Compare(a, b))
	})
}
