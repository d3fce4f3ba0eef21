package web

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/host/credentials"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

const (
	deepSeek      = "deepseek-official"
	localProvider = "local"
	localKeyName  = "LOCAL_API_KEY"
	defaultModel  = "agent-default-model" // a section of the settings
)

// setting returns a string of a section of the settings, or "".
func (s *server) setting(namespace, key string) string {
	service, ok := settings.Key.Get(s.c())
	if !ok {
		return ""
	}
	view, _ := service.Read(namespace)
	section, _ := jsonx.Decode[map[string]any](view.Value)
	value, _ := section[key].(string)
	return value
}

func (s *server) keyName() string {
	return cmp.Or(s.setting("llm-deepseek", "apiKeyEnv"), "DEEPSEEK_API_KEY")
}

// setup is a DeepSeek key or, with an address, a server of the user's own.
type setup struct {
	Key     string `json:"key"`
	BaseURL string `json:"baseURL"`
	Model   string `json:"model"`
}

func (s *server) setup(_ context.Context, in setup) (none, error) {
	defer s.overviewChanged()
	in = setup{strings.TrimSpace(in.Key), strings.TrimSpace(in.BaseURL), strings.TrimSpace(in.Model)}
	secrets, secretsErr := apps.Need(s.c(), credentials.Key)
	sections, sectionsErr := apps.Need(s.c(), settings.Key)
	if err := errors.Join(secretsErr, sectionsErr); err != nil {
		return none{}, err
	}
	if in.BaseURL != "" {
		return none{}, useLocalServer(secrets, sections, in)
	}
	if in.Key == "" {
		return none{}, fault.Code("EMPTY_KEY").Errorf("the key is empty")
	}
	if err := secrets.Set(s.keyName(), in.Key); err != nil || s.setting(defaultModel, "provider") != localProvider {
		return none{}, err
	}
	return none{}, sections.Replace(defaultModel, nil, "") // It is what this form chose before.
}

func useLocalServer(secrets *credentials.Service, sections *settings.Service, in setup) error {
	if in.Model == "" {
		return fault.Code("MODEL_NOT_NAMED").Errorf("name a model that the server has")
	}
	provider := map[string]any{"baseURL": in.BaseURL, "models": []any{map[string]any{"id": in.Model}}}
	if in.Key != "" {
		provider["apiKeyEnv"] = localKeyName
	}
	// The provider is replaced whole, so that an earlier server's key does not go to this one.
	change := settings.Change{Path: []string{"providers", localProvider}, Value: provider}
	err := sections.Mutate("llm-openai", []settings.Change{change}, "")
	if err == nil && in.Key != "" {
		err = secrets.Set(localKeyName, in.Key)
	}
	if err != nil {
		return err
	}
	return sections.Replace(defaultModel, agent.Options{Provider: localProvider, Model: in.Model}, "")
}
