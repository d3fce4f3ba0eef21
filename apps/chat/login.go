package chat

import (
	"errors"

	tea "charm.land/bubbletea/v2"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/host/credentials"
)

// needsKey reports whether the session's model has no key.
func (m *model) needsKey() bool {
	models, ok := llm.Key.Get(m.host.c())
	if !ok {
		return false
	}
	choice := m.session.view.Status().Choice
	route, err := models.Resolve(llm.Config{Provider: choice.Provider, Model: choice.Model})
	return err == nil && errors.Is(route.KeyError, llm.MissingCredential) && choice.Provider == "deepseek-official"
}

func (m *model) pickProvider() tea.Cmd {
	m.picker = &picker{title: "Paste your DeepSeek API key", placeholder: "it is not shown", secret: true}
	m.picker.choose = func(key string) tea.Cmd {
		secrets, err := apps.Need(m.host.c(), credentials.Key)
		if err != nil {
			return m.fail(err)
		}
		return m.fail(secrets.Set("DEEPSEEK_API_KEY", key))
	}
	return nil
}
