package llm

import (
	"cmp"
	"context"
)

// Model is what is known of a model. Zero values stand for what is not.
type Model struct {
	ID            string   `json:"id"`
	ContextWindow int      `json:"contextWindow,omitzero"`
	MaxOutput     int      `json:"maxOutput,omitzero"` // This output cap is safe, for a protocol that needs one.
	SeesImages    bool     `json:"seesImages,omitzero"`
	Reasons       bool     `json:"reasons,omitzero"`
	Efforts       []string `json:"efforts,omitempty"`
	Price         *Price   `json:"price,omitzero"`
	// FromCatalogue marks a model that no config lists. Its name alone never chooses its provider.
	FromCatalogue bool `json:"-"`
}

// Price is what a million tokens cost, in US dollars.
type Price struct {
	Input      float64  `json:"input" min:"0" doc:"US dollars for a million tokens that were not cached"`
	Output     float64  `json:"output" min:"0" doc:"US dollars for a million tokens written"`
	CacheRead  *float64 `json:"cacheRead,omitzero" min:"0" doc:"for tokens read from the cache; by default as input"`
	CacheWrite *float64 `json:"cacheWrite,omitzero" min:"0" doc:"for tokens put in the cache; by default as input"`
}

// Of returns what the tokens cost, in US dollars.
func (p Price) Of(usage Usage) float64 {
	cost := float64(usage.InputTokens)*p.Input + float64(usage.OutputTokens)*p.Output
	cost += float64(usage.CacheReadTokens) * *cmp.Or(p.CacheRead, &p.Input)
	cost += float64(usage.CacheWriteTokens) * *cmp.Or(p.CacheWrite, &p.Input)
	return cost / 1e6
}

// priced adds the cost to each report of usage that lacks one, if the price is known.
func priced(route Route) Route {
	price, stream := route.Price, route.Stream
	if price == nil {
		return route
	}
	route.Stream = func(ctx context.Context, request *Request) Stream {
		chunks := stream(ctx, request)
		return func(yield func(Chunk) bool) {
			for chunk := range chunks {
				if chunk.Usage != nil && chunk.Usage.Cost == nil {
					usage := *chunk.Usage
					usage.Cost = new(price.Of(usage))
					chunk.Usage = &usage
				}
				if !yield(chunk) {
					return
				}
			}
		}
	}
	return route
}
