package manage

import (
	"cmp"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/host/credentials"
	"github.com/dsh-go/dsh/ctxsvc/host/settings"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
)

// Provider is what a form shows of a route to a model server. It never holds a key.
type Provider struct {
	Name      string             `json:"name"`
	Model     string             `json:"model"` // the default one if that is this provider's, or else its first
	BaseURL   string             `json:"baseURL,omitzero"`
	KeyName   string             `json:"keyName,omitzero"`
	KeySource credentials.Source `json:"keySource,omitzero"`
}

// Providers lists those that take a key, and the user's own server if there is one.
func Providers(c *cordis.Context) (providers []Provider) {
	models, ok := llm.Key.Get(c)
	if !ok {
		return nil
	}
	current := defaults(c)
	for _, adapter := range models.Adapters() {
		p := Provider{Name: adapter.Provider}
		if p.Name == current.Provider {
			p.Model = current.Model
		} else if adapter.Models != nil {
			if listed := adapter.Models(); len(listed) > 0 {
				p.Model = listed[0].ID
			}
		}
		if route, err := models.Resolve(llm.Config{Provider: p.Name, Model: cmp.Or(p.Model, "any")}); err == nil {
			p.KeyName = route.KeyName
		}
		if secrets, ok := credentials.Key.Get(c); ok && p.KeyName != "" {
			_, p.KeySource = secrets.Lookup(p.KeyName)
		}
		if p.Name == localProvider {
			p.BaseURL = localServer(c).BaseURL
		}
		if p.KeyName != "" || p.BaseURL != "" {
			providers = append(providers, p)
		}
	}
	return providers
}

func findProvider(c *cordis.Context, name string) Provider {
	for _, p := range Providers(c) {
		if p.Name == name {
			return p
		}
	}
	return Provider{Name: name}
}

// defaults returns the model of new sessions. Starting one reports a bad section.
func defaults(c *cordis.Context) (options agent.Options) {
	if current, ok := agent.DefaultsKey.Get(c); ok {
		options, _ = current()
	}
	return options
}

type server struct {
	BaseURL string           `json:"baseURL"`
	Models  []map[string]any `json:"models"`
}

func localServer(c *cordis.Context) server {
	service, ok := settings.Key.Get(c)
	if !ok {
		return server{}
	}
	view, _ := service.Read(servers) // Writing to a bad section reports it.
	section, _ := jsonx.Decode[struct {
		Providers map[string]server `json:"providers"`
	}](view.Value)
	return section.Providers[localProvider]
}
