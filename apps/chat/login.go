package chat

import (
	"cmp"
	"context"
	"errors"

	tea "charm.land/bubbletea/v2"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/runtime/fault"
)

// askForMissingKey asks for the key of the session's model, if that has none.
func (m *model) askForMissingKey() tea.Cmd {
	if p, lacks := m.lacksKey(); lacks {
		return m.askForKey(p)
	}
	return nil
}

// lacksKey returns the provider of the session's model, if that needs a key and has none.
func (m *model) lacksKey() (_ manage.Provider, lacks bool) {
	models, ok := llm.Key.Get(m.host.c())
	if !ok {
		return manage.Provider{}, false
	}
	choice := m.session.view.Status().Choice
	route, err := models.Resolve(llm.Config{Provider: choice.Provider, Model: choice.Model})
	if err != nil || !errors.Is(route.KeyError, llm.MissingCredential) {
		return manage.Provider{}, false // The first request reports any other problem.
	}
	return manage.Provider{Name: choice.Provider, Model: choice.Model, KeyName: route.KeyName}, true
}

// prompt asks for one line.
func (m *model) prompt(title, placeholder string, secret bool, use func(string) tea.Cmd) tea.Cmd {
	m.picker = &picker{title: title, placeholder: placeholder, secret: secret, choose: use}
	return nil
}

func (m *model) pickProvider() tea.Cmd {
	options := []option{{label: "A server of your own", detail: "Ollama, LM Studio, vLLM, a proxy"}}
	providers := map[string]manage.Provider{}
	for _, p := range manage.Providers(m.host.c()) {
		if p.BaseURL != "" { // That is the user's own server, which has the first option.
			continue
		}
		o := option{p.Name, p.KeyName, p.Name}
		if p.KeySource != "" {
			o.detail += " is set"
		}
		options, providers[p.Name] = append(options, o), p
	}
	return m.pick("Choose a provider", "", options, func(name string) tea.Cmd {
		if name == "" {
			return m.askForServer()
		}
		return m.askForModel(providers[name])
	})
}

func (m *model) askForModel(p manage.Provider) tea.Cmd {
	return m.prompt("Which model of "+p.Name+"?", p.Model, false, func(model string) tea.Cmd {
		p.Model = cmp.Or(model, p.Model)
		return m.askForKey(p)
	})
}

func (m *model) askForKey(p manage.Provider) tea.Cmd {
	placeholder := "or press enter for another provider or a server of your own"
	if p.KeySource != "" {
		placeholder = "or press enter to keep the one that is set"
	}
	return m.prompt("Paste your API key for "+p.Name+" ("+p.KeyName+")", placeholder, true, func(key string) tea.Cmd {
		if key == "" && p.KeySource == "" {
			return m.pickProvider()
		}
		again := func(m *model, err error) tea.Cmd {
			if errors.Is(err, llm.InvalidRequest) || errors.Is(err, fault.Code("HTTP_404")) {
				return m.askForModel(p) // No other key would mend a mistyped name.
			}
			return m.askForKey(p)
		}
		return m.connect(manage.Connection{Provider: p.Name, Model: p.Model, Key: key}, again)
	})
}

func (m *model) askForServer() tea.Cmd {
	return m.prompt("What is its address?", "such as http://localhost:11434/v1", false, func(address string) tea.Cmd {
		if address == "" {
			return m.pickProvider()
		}
		return m.prompt("Which of its models?", "", false, func(name string) tea.Cmd {
			return m.prompt("Paste its API key", "or press enter if it needs none", true, func(key string) tea.Cmd {
				again := func(m *model, _ error) tea.Cmd { return m.askForServer() }
				return m.connect(manage.Connection{BaseURL: address, Model: name, Key: key}, again)
			})
		})
	})
}

// connect saves a connection once its model has answered, and moves the session to that model.
func (m *model) connect(to manage.Connection, again func(*model, error) tea.Cmd) tea.Cmd {
	h, target := m.host, conversation.Target{Mode: conversation.ResumeOrCreate, ID: m.session.view.ID()}
	m.outbox.doing = "Trying the model"
	return m.hold(func(ctx context.Context) (step, error) {
		manager, _, err := h.manager()
		if err != nil {
			return nil, err
		}
		chosen, err := manager.Connect(ctx, to)
		if err != nil {
			return func(m *model) tea.Cmd { return tea.Batch(m.fail(err), again(m, err)) }, nil
		}
		saved := func(m *model) tea.Cmd {
			m.flags.model, m.flags.effort = "", "" // This choice is the later one.
			return m.note("Saved. New sessions use " + chosen.Provider + "/" + chosen.Model + ".")
		}
		return saved, h.With(target, func(conv *conversation.Conversation) error {
			return conv.Choose(conversation.Choice{Provider: chosen.Provider, Model: chosen.Model})
		})
	})
}
