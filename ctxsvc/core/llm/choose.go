package llm

import (
	"fmt"
	"slices"
	"strings"
)

// ParseModel reads `provider/model` or a bare `model`, as a person types it. Model
// ids may contain slashes, so the part before the first is a provider only if an
// adapter serves it and the whole is not a model of the current provider. A bare model
// stays with the current provider, unless that does not list it and exactly one other
// does. A provider is never given what is plainly meant for another.
func (s *Service) ParseModel(choice string, selected Config) (provider, model string, err error) {
	choice = strings.TrimSpace(choice)
	current := selected.Provider
	prefix, rest, _ := strings.Cut(choice, "/")
	if _, _, known := s.adapters.Lookup(nil, prefix); known && rest != "" {
		if s.isOwnModel(choice, selected) {
			return current, choice, nil
		}
		return prefix, rest, nil
	} else if known || prefix == "" && rest == "" {
		return "", "", fmt.Errorf("%q names no model: write provider/model, or a model alone", choice)
	}
	var listing []string
	for _, adapter := range s.Adapters() {
		if m, listed := adapter.find(choice); listed && (!m.FromCatalogue || adapter.Provider == current) {
			listing = append(listing, adapter.Provider)
		}
	}
	adapter, _, _ := s.adapters.Lookup(nil, current)
	switch {
	case len(listing) == 0 && adapter.Disowns != nil && adapter.Disowns(choice):
		return "", "", fmt.Errorf("%q is not a model of %s: write provider/model (providers: %s)",
			choice, current, s.providers())
	case len(listing) == 0 || slices.Contains(listing, current):
		return current, choice, nil
	case len(listing) == 1:
		return listing[0], choice, nil
	}
	return "", "", fmt.Errorf("several providers have the model %q (%s): write provider/model",
		choice, strings.Join(listing, ", "))
}

// isOwnModel reports whether a name that starts with a provider's, such as openai/gpt-oss-20b,
// is as a whole a model of the selected provider. What the user has configured comes first.
func (s *Service) isOwnModel(name string, selected Config) bool {
	current, _, _ := s.adapters.Lookup(nil, selected.Provider)
	own, listed := current.find(name)
	if name == selected.Model || listed && !own.FromCatalogue {
		return true
	}
	prefix, rest, _ := strings.Cut(name, "/")
	named, _, _ := s.adapters.Lookup(nil, prefix)
	if _, offered := named.find(rest); offered {
		return false
	}
	return listed || current.Claims != nil && current.Claims(name)
}

func (a Adapter) find(id string) (Model, bool) {
	if a.Models == nil {
		return Model{}, false
	}
	for _, model := range a.Models() {
		if model.ID == id {
			return model, true
		}
	}
	return Model{}, false
}
