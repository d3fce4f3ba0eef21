package budget

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

func TestAReplyCostsItsReportOrElseAnEstimate(t *testing.T) {
	thousand := strings.Repeat("x", 1000*bytesPerToken)
	request := &llm.Request{
		System:   thousand,
		Tools:    []llm.Tool{{Name: "t", Description: thousand, Parameters: []byte("{}")}},
		Messages: []*llm.Message{llm.NewText(llm.Source{Kind: llm.FromUser}, thousand)},
		Cache:    &llm.Cache{Value: func() {}}, // An adapter may keep anything here.
	}
	cost := func(chunks ...llm.Chunk) (tokens int) {
		for range Metered(slices.Values(chunks), request, func(n int) { tokens += n }) {
			continue
		}
		return tokens
	}
	assert.Equal(t, 12, cost(llm.Chunk{Text: thousand}, llm.Chunk{Usage: &llm.Usage{InputTokens: 5, OutputTokens: 7}}))
	assert.InDelta(t, 4000, cost(llm.Chunk{Text: thousand}), 50)
	assert.Zero(t, cost(), "a request that got no answer is free")
}
