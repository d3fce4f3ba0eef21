package transport

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/catalogue"
	"github.com/dsh-go/dsh/ctxsvc/host/credentials"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/schema"
)

// Server is the config that says where a provider is and what it serves.
type Server struct {
	BaseURL              string   `json:"baseURL,omitzero" doc:"the address that /chat/completions is added to"`
	APIKeyEnv            string   `json:"apiKeyEnv,omitzero" doc:"the name of the credential that holds the API key"`
	MaxTokens            int      `json:"maxTokens,omitzero" min:"1" doc:"the output cap of a model that has none of its own"`
	DefaultContextWindow int      `json:"defaultContextWindow,omitzero" min:"1" doc:"the context window of a model that has none of its own"`
	InputModalities      []string `json:"inputModalities,omitzero" doc:"what a model takes that is not in the catalogue: text, and image if it can see"`
	Models               []Model  `json:"models,omitzero" doc:"the models on offer; others may be asked for too"`
}

// Model is the config of one model.
type Model struct {
	ID              string     `json:"id" doc:"what the server calls the model"`
	ContextWindow   int        `json:"contextWindow,omitzero" min:"1" doc:"in tokens"`
	MaxTokens       int        `json:"maxTokens,omitzero" min:"1" doc:"the output cap of a reply, in tokens"`
	InputModalities []string   `json:"inputModalities,omitzero" doc:"what the model takes: text, and image if it can see"`
	Price           *llm.Price `json:"price,omitzero" doc:"what the model costs"`
}

// Timeouts is the config that says how long to wait and how often to try.
type Timeouts struct {
	StreamIdleTimeoutMs float64         `json:"streamIdleTimeoutMs,omitzero" min:"1" doc:"how long the server may stay silent; it may send keep-alives for three times as long"`
	RetryPolicy         llm.RetryPolicy `json:"retryPolicy,omitzero" doc:"how failed requests are repeated"`
}

// DefaultTimeouts waits five minutes and retries as [llm.DefaultRetryPolicy] does.
func DefaultTimeouts() Timeouts { return Timeouts{300_000, llm.DefaultRetryPolicy()} }

// IdleTimeout returns StreamIdleTimeoutMs.
func (t Timeouts) IdleTimeout() time.Duration { return llm.Milliseconds(t.StreamIdleTimeoutMs) }

// Check returns what the tags cannot rule out.
func (t Timeouts) Check() (found schema.Violations) {
	if t.RetryPolicy.Backoff.JitterRatio > 1 {
		path := schema.Path{"retryPolicy", "backoff", "jitterRatio"}
		found = append(found, schema.Violation{Path: path, Problem: "must be at most 1"})
	}
	return found
}

// URLRule says, as a predicate, what [IsURL] checks.
const URLRule = "must be an address that starts with http:// or https://"

// IsURL reports whether requests can be sent to address.
func IsURL(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && parsed.Host != "" && (parsed.Scheme == "http" || parsed.Scheme == "https")
}

// Check returns what the tags cannot rule out, with paths that start at at.
func (s Server) Check(at ...any) (found schema.Violations) {
	refuse := func(problem string, path ...any) {
		found = append(found, schema.Violation{Path: slices.Concat(at, path), Problem: problem})
	}
	if s.BaseURL != "" && !IsURL(s.BaseURL) {
		refuse(URLRule, "baseURL")
	}
	if s.APIKeyEnv != "" && !credentials.IsName(s.APIKeyEnv) {
		refuse(credentials.NameRule, "apiKeyEnv")
	}
	taken := map[string]bool{"": true}
	for i, model := range s.Models {
		if taken[model.ID] {
			refuse("must not be empty or repeat another", "models", i, "id")
		}
		taken[model.ID] = true
	}
	return found
}

// Catalogue lists the models that the config names, each with the same efforts.
func (s Server) Catalogue(provider string, efforts []string) []llm.Model {
	models := make([]llm.Model, len(s.Models))
	for i, model := range s.Models {
		models[i] = s.Describe(provider, model.ID)
		models[i].Efforts = efforts
	}
	return models
}

// Offer is [Server.Catalogue] followed, if the server's key is set, by the provider's other
// models in the built-in catalogue.
func (s Server) Offer(c *cordis.Context, provider string, efforts []string) []llm.Model {
	models := s.Catalogue(provider, efforts)
	if s.Key(c).err != nil {
		return models
	}
	for _, id := range catalogue.IDs(provider) {
		if s.entry(id).ID == "" {
			model := s.Describe(provider, id)
			model.Efforts, model.FromCatalogue = efforts, true
			models = append(models, model)
		}
	}
	return models
}

// Describe returns what is known of a model. Its entry in the config comes first, then the
// built-in catalogue, then the server's defaults.
func (s Server) Describe(provider, id string) llm.Model {
	model, known := catalogue.Lookup(provider, id)
	entry := s.entry(id)
	model.ContextWindow = cmp.Or(entry.ContextWindow, model.ContextWindow, s.DefaultContextWindow)
	model.Price = cmp.Or(entry.Price, model.Price)
	if entry.InputModalities != nil {
		model.SeesImages = slices.Contains(entry.InputModalities, "image")
	} else if !known {
		model.SeesImages = slices.Contains(s.InputModalities, "image")
	}
	return model
}

// HasOwnPrice reports whether the config gives a model's price.
func (s Server) HasOwnPrice(id string) bool { return s.entry(id).Price != nil }

func (s Server) entry(id string) Model {
	if i := slices.IndexFunc(s.Models, func(m Model) bool { return m.ID == id }); i >= 0 {
		return s.Models[i]
	}
	return Model{}
}

// Route describes the model that config names. Its output cap is one that was configured, or none.
func (s Server) Route(config llm.Config, retry llm.RetryPolicy) llm.Route {
	config.MaxTokens = cmp.Or(config.MaxTokens, s.entry(config.Model).MaxTokens, s.MaxTokens)
	return llm.Route{Config: config, Model: s.Describe(config.Provider, config.Model), Retry: retry}
}

// CheckEffort refuses a config that asks for an effort other than those given.
func CheckEffort(config llm.Config, efforts []string) error {
	if config.ReasoningEffort == "" || slices.Contains(efforts, config.ReasoningEffort) {
		return nil
	}
	return llm.UnsupportedEffort.Errorf("%s/%s has no reasoning effort %q (available: %s)",
		config.Provider, config.Model, config.ReasoningEffort, strings.Join(efforts, ", "))
}
