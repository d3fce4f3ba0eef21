package catalogue

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

func TestEveryLineIsFoundOnce(t *testing.T) {
	seen := map[string]bool{}
	for line := range strings.Lines(vendors + catwalk) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		columns := strings.Split(line, "\t")
		require.Len(t, columns, 11, line)
		name := columns[0] + "/" + columns[1]
		assert.False(t, seen[name], name)
		seen[name] = true
		model, ok := Lookup(columns[0], columns[1])
		assert.True(t, ok, name)
		if price := model.Price; price != nil && price.CacheRead != nil {
			assert.Less(t, *price.CacheRead, price.Input, name)
		}
	}
}

func TestLookup(t *testing.T) {
	model, _ := Lookup("openrouter", "anthropic/claude-haiku-4.5")
	assert.Equal(t, 200_000, model.ContextWindow)
	assert.True(t, model.SeesImages)
	usage := llm.Usage{InputTokens: 1e6, OutputTokens: 2e6, CacheReadTokens: 3e6, CacheWriteTokens: 4e6}
	assert.InDelta(t, 1+2*5+3*0.1+4*1.25, model.Price.Of(usage), 1e-9)
	assert.Contains(t, IDs("openrouter"), model.ID)

	alias, _ := Lookup("anthropic", "claude-haiku-4-5")
	assert.Equal(t, model.Price, alias.Price)

	model, ok := Lookup("openrouter", "anthropic/claude-haiku")
	assert.False(t, ok)
	assert.Nil(t, model.Price)
}
