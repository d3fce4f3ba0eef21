package llm

import (
	"fmt"
	"slices"
	"strings"
)

// ParseModel reads `provider/model` or a bare `model`, as a person types it. Model
// ids may contain slashes, so the part before the first is a provider only if an
// adapter serves it. A bare model stays with the current provider, unless that
// does not list it and exactly one other does. A provider is never given what is
// plainly meant for another.
func (s *Service) ParseModel(choice, current string) (provider, model string, err error) {
	choice = strings.TrimSpace(choice)
	prefix, rest, _ := strings.Cut(choice, "/")
	if _, _, known := s.adapters.Lookup(nil, prefix); known && rest != "" {
		return prefix, rest, nil
	} else if known || prefix == "" && rest == "" {
		return "", "", fmt.Errorf("%q names no model: write provider/model, or a model alone", choice)
	}
	var listing []string
	for _, adapter := range s.Adapters() {
		isChosen := func(m Model) bool { return m.ID == choice && (!m.FromCatalogue || adapter.Provider == current) }
		if adapter.Models != nil && slices.ContainsFunc(adapter.Models(), isChosen) {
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
