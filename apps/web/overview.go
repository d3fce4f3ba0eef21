package web

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/agent"
	"github.com/dsh-go/dsh/ctxsvc/commands"
	"github.com/dsh-go/dsh/ctxsvc/credentials"
	"github.com/dsh-go/dsh/ctxsvc/llm"
	"github.com/dsh-go/dsh/ctxsvc/presets"
	"github.com/dsh-go/dsh/ctxsvc/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/session"
	"github.com/dsh-go/dsh/ctxsvc/settings"
	"github.com/dsh-go/dsh/ctxsvc/title"
	"github.com/dsh-go/dsh/internal/jsonx"
)

const (
	maxListed     = 300 // older sessions are found by searching
	deepSeek      = "deepseek-official"
	localProvider = "local"
	localKeyName  = "LOCAL_API_KEY"
)

// overview is what every page shows.
type overview struct {
	Version  string    `json:"version"`
	Cwd      string    `json:"cwd"`
	Sessions []listed  `json:"sessions"`
	Problem  string    `json:"problem,omitzero"`
	Models   []model   `json:"models"`
	Presets  []string  `json:"presets"`
	Defaults choice    `json:"defaults"`
	Commands []command `json:"commands"`
	NeedsKey bool      `json:"needsKey"`
	Reloads  []reload  `json:"reloads"`
}

type listed struct {
	session.Summary
	Running bool `json:"running,omitzero"`
	Waiting bool `json:"waiting,omitzero"` // for a person
}

type model struct {
	llm.Model
	Provider string `json:"provider"`
	Effort   string `json:"effort,omitzero"` // its default
}

type command struct {
	Name        string `json:"name"`
	Usage       string `json:"usage"`
	Description string `json:"description"`
}

func (s *server) overview() overview {
	c := s.c()
	o := overview{Version: s.info().Version, Cwd: s.info().Cwd, Models: s.models(), Reloads: s.recentReloads()}
	var err error
	if o.Sessions, err = s.list(); err != nil {
		o.Problem = err.Error()
	}
	if defaults, ok := agent.DefaultsKey.Get(c); ok {
		options, _ := defaults() // starting a session reports a bad section
		o.Defaults = choice{Provider: options.Provider, Model: options.Model, Effort: options.ReasoningEffort}
	}
	if service, ok := presets.Key.Get(c); ok {
		table := service.List()
		o.Presets = slices.SortedFunc(maps.Keys(table), func(a, b string) int {
			return cmp.Or(width(table[a].Sandbox)-width(table[b].Sandbox), strings.Compare(a, b))
		})
		o.Defaults.Preset = s.setting("permission", "defaultPreset")
		if policies, ok := sandbox.PolicyKey.Get(c); ok && o.Defaults.Preset == "" {
			o.Defaults.Preset = string(policies.Mode(nil))
		}
	}
	if registry, ok := commands.Key.Get(c); ok {
		for _, known := range registry.List(nil) {
			o.Commands = append(o.Commands, command{known.Name, known.Usage, known.Description})
		}
	}
	if secrets, ok := credentials.Key.Get(c); ok && o.Defaults.Provider == deepSeek {
		key, _ := secrets.Lookup(s.keyName())
		o.NeedsKey = key == ""
	}
	return o
}

func width(mode sandbox.Mode) int {
	return slices.Index([]sandbox.Mode{sandbox.ReadOnly, sandbox.WorkspaceWrite, sandbox.FullAccess}, mode)
}

// list reads summaries only, never a log.
func (s *server) list() (sessions []listed, err error) {
	store, err := apps.Need(s.c(), session.StoreKey)
	if err != nil {
		return nil, err
	}
	summaries, err := store.List(session.Query{TopLevel: true, Limit: maxListed})
	for _, summary := range summaries {
		entry := listed{Summary: summary}
		if a := s.agent(summary.Header.ID); a != nil {
			entry.Running, entry.Waiting = a.Status() == agent.Running, len(s.asks.of(a.ID())) > 0
			if named, ok := title.Logged.Last(a.Session()); ok { // the store may not have it yet
				entry.Title = named.Title
			}
		}
		sessions = append(sessions, entry)
	}
	return sessions, err
}

func (s *server) models() (models []model) {
	service, ok := llm.Key.Get(s.c())
	if !ok {
		return nil
	}
	for _, adapter := range service.Adapters() {
		if adapter.Models == nil {
			continue
		}
		for _, offered := range adapter.Models() {
			entry := model{Model: offered, Provider: adapter.Provider}
			if route, err := service.Resolve(llm.Config{Provider: adapter.Provider, Model: offered.ID}); err == nil {
				entry.Effort = route.Config.ReasoningEffort
			}
			models = append(models, entry)
		}
	}
	return models
}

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
	defer s.nudge("", true) //nolint:errcheck // it never fails
	in = setup{strings.TrimSpace(in.Key), strings.TrimSpace(in.BaseURL), strings.TrimSpace(in.Model)}
	secrets, secretsErr := apps.Need(s.c(), credentials.Key)
	sections, sectionsErr := apps.Need(s.c(), settings.Key)
	switch err := errors.Join(secretsErr, sectionsErr); {
	case err != nil:
		return none{}, err
	case in.BaseURL == "" && in.Key == "":
		return none{}, errors.New("the key is empty")
	case in.BaseURL == "":
		return none{}, secrets.Set(s.keyName(), in.Key)
	case in.Model == "":
		return none{}, errors.New("name a model that the server has")
	}
	provider := map[string]any{"baseURL": in.BaseURL, "models": []any{map[string]any{"id": in.Model}}}
	if in.Key != "" {
		provider["apiKeyEnv"] = localKeyName
	}
	// The provider is replaced whole, so that an earlier server's key does not go to this one.
	err := sections.Mutate("llm-openai", []settings.Change{{Path: []string{"providers", localProvider}, Value: provider}}, "")
	if err == nil && in.Key != "" {
		err = secrets.Set(localKeyName, in.Key)
	}
	if err != nil {
		return none{}, err
	}
	return none{}, sections.Replace("agent-default-model", agent.Options{Provider: localProvider, Model: in.Model}, "")
}
