package llm

import (
	"fmt"
	"slices"
	"strings"
)

// ParseModel reads `provider/model` or a bare `model`, as a person types it. Model
// ids may contain slashes, so the part before the first is a provider only if an
// adapter serves it. A bare model stays with the current provider, unless that
// does not list it and exactly one other does.
func (s *Service) ParseModel(choice, current string) (provider, model string, err error) {
	choice = strings.TrimSpace(choice)
	prefix, rest, _ := strings.Cut(choice, "/")
	if _, _, known := s.adapters.Lookup(nil, prefix); known && rest != "" {
		return prefix, rest, nil
	} else if known || prefix == "" && rest == "" {
		return "", "", fmt.Errorf("%q names no model: write provider/model, or a model alone", choice)
	}
	isChosen := func(m Model) bool { return m.ID == choice }
	var listing []string
	for _, adapter := range s.Adapters() {
		if adapter.Models != nil && slices.ContainsFunc(adapter.Models(), isChosen) {
			listing = append(listing, adapter.Provider)
		}
	}
	switch {
	case len(listing) == 0 || slices.Contains(listing, current):
		return current, choice, nil
	case len(listing) == 1:
		return listing[0], choice, nil
	}
	return "", "", fmt.Errorf("several providers have the model %q (%s): write provider/model",
		choice, strings.Join(listing, ", "))
}
