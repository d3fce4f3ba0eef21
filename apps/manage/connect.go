package manage

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/host/credentials"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/fault"
	"github.com/dsh-go/dsh/runtime/loader"
)

const (
	deepSeek      = "deepseek-official"
	localProvider = "local"
	localKeyName  = "LOCAL_API_KEY"

	// The sections of the settings.
	defaultModel = "agent-default-model"
	servers      = "llm-openai"

	probeLimit = time.Minute // A local server may have to load the model first.
)

// Connection is a provider's key or, with an address, a server of the user's own.
type Connection struct {
	Provider string `json:"provider"` // DeepSeek by default
	Key      string `json:"key"`      // If it is empty, the one that is set stays.
	BaseURL  string `json:"baseURL"`
	Model    string `json:"model"`
}

// writer changes the settings and credentials of a tree, for good or only in its memory.
type writer struct {
	c      *cordis.Context
	mutate func(namespace string, changes []settings.Change) error
	setKey func(name, value string) error
}

func newWriter(c *cordis.Context, forGood bool) (writer, error) {
	secrets, secretsErr := apps.Need(c, credentials.Key)
	sections, sectionsErr := apps.Need(c, settings.Key)
	if err := errors.Join(secretsErr, sectionsErr); err != nil {
		return writer{}, err
	}
	if !forGood {
		return writer{c, sections.Suppose, secrets.Suppose}, nil
	}
	mutate := func(namespace string, changes []settings.Change) error {
		return sections.Mutate(namespace, changes, "")
	}
	return writer{c, mutate, secrets.Set}, nil
}

// Connect saves a connection in the live tree, as the one for new sessions, once its model has answered.
func (m Manager) Connect(ctx context.Context, to Connection) (chosen agent.Options, err error) {
	to = Connection{to.Provider, strings.TrimSpace(to.Key), strings.TrimSpace(to.BaseURL), strings.TrimSpace(to.Model)}
	if strings.ContainsFunc(to.Key, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }) {
		return chosen, fault.Code("KEY_NOT_ALONE").Errorf("give the key alone, with no Bearer, quotes or spaces")
	}
	layers, err := m.Options.Profile.Read()
	if err != nil {
		return chosen, err
	}
	err = m.Rehearse(loader.Draft{Layers: layers}, func(c *cordis.Context, _ []loader.RowStatus) error {
		supposed, err := connect(c, to, false)
		if err != nil {
			return err
		}
		return probe(ctx, c, supposed)
	})
	if err != nil {
		return chosen, err
	}
	return connect(m.Live, to, true)
}

func connect(c *cordis.Context, to Connection, forGood bool) (chosen agent.Options, err error) {
	w, err := newWriter(c, forGood)
	if err != nil {
		return chosen, err
	}
	chosen = agent.Options{Provider: cmp.Or(to.Provider, deepSeek), Model: to.Model}
	if to.BaseURL != "" {
		chosen.Provider = localProvider
	} else if chosen.Model == "" {
		chosen.Model = findProvider(c, chosen.Provider).Model
	}
	if chosen.Model == "" {
		return chosen, fault.Code("MODEL_NOT_NAMED").Errorf("name a model that the server has")
	}
	if to.BaseURL != "" {
		err = w.saveServer(to)
	} else {
		err = w.saveKey(findProvider(c, chosen.Provider), to.Key)
	}
	if err != nil {
		return chosen, err
	}
	return chosen, w.prefer(chosen)
}

func (w writer) saveKey(provider Provider, key string) error {
	switch {
	case key != "":
		return w.setKey(provider.KeyName, key)
	case provider.KeySource == "":
		return fault.Code("EMPTY_KEY").Errorf("the key is empty")
	}
	return nil
}

// saveServer changes only what the form has. An earlier server's key never goes to another.
func (w writer) saveServer(to Connection) error {
	saved := localServer(w.c)
	field := func(name string, value any) settings.Change {
		return settings.Change{Path: []string{"providers", localProvider, name}, Value: value}
	}
	changes := []settings.Change{field("baseURL", to.BaseURL)}
	if !slices.ContainsFunc(saved.Models, func(model map[string]any) bool { return model["id"] == to.Model }) {
		changes = append(changes, field("models", append(saved.Models, map[string]any{"id": to.Model})))
	}
	if origin(saved.BaseURL) != origin(to.BaseURL) {
		changes = append(changes, field("apiKeyEnv", nil))
	}
	if err := w.mutate(servers, changes); err != nil || to.Key == "" {
		return err
	}
	if err := w.setKey(localKeyName, to.Key); err != nil {
		return err
	}
	return w.mutate(servers, []settings.Change{field("apiKeyEnv", localKeyName)})
}

func origin(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	return parsed.Scheme + "://" + parsed.Host
}

// Prefer makes a model, an effort or both those of new sessions, and keeps the other settings.
func Prefer(c *cordis.Context, chosen agent.Options) error {
	w, err := newWriter(c, true)
	if err != nil {
		return err
	}
	return w.prefer(chosen)
}

func (w writer) prefer(chosen agent.Options) error {
	models, err := apps.Need(w.c, llm.Key)
	if err != nil {
		return err
	}
	current := defaults(w.c)
	config := llm.Config{
		Provider:        cmp.Or(chosen.Provider, current.Provider),
		Model:           cmp.Or(chosen.Model, current.Model),
		ReasoningEffort: cmp.Or(chosen.ReasoningEffort, current.ReasoningEffort),
	}
	var changes []settings.Change
	set := func(key string, value any) {
		changes = append(changes, settings.Change{Path: []string{key}, Value: value})
	}
	if config.Provider != current.Provider || config.Model != current.Model {
		set("provider", config.Provider)
		set("model", config.Model)
	}
	_, err = models.Resolve(config)
	switch {
	case errors.Is(err, llm.UnsupportedEffort) && chosen.ReasoningEffort == "":
		set("reasoningEffort", nil)
	case err != nil:
		return err
	case config.ReasoningEffort != current.ReasoningEffort:
		set("reasoningEffort", config.ReasoningEffort)
	}
	if len(changes) == 0 {
		return nil
	}
	return w.mutate(defaultModel, changes)
}

// probe asks a model for a few tokens.
func probe(ctx context.Context, c *cordis.Context, chosen agent.Options) error {
	models, err := apps.Need(c, llm.Key)
	if err != nil {
		return err
	}
	route, err := models.Resolve(llm.Config{Provider: chosen.Provider, Model: chosen.Model})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	question := llm.NewText(llm.Source{Kind: llm.FromPlugin}, "Say OK.")
	request := &llm.Request{Config: route.Config, Messages: []*llm.Message{question}}
	failure := llm.Collect(route.Stream(ctx, request)).Failure()
	if failure == nil || failure.Code == llm.RateLimit || failure.Code == llm.EmptyResponse {
		return nil // Each of these takes a server that knows the key and the model.
	}
	return fault.Code("MODEL_DID_NOT_ANSWER").Errorf("nothing was saved, since %s/%s did not answer: %w",
		chosen.Provider, chosen.Model, failure)
}
