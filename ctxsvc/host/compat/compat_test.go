package compat

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStripDropsOnlyTheListedKeys(t *testing.T) {
	for given, want := range map[string]string{
		`{"name":1,"models":[{"id":"a","name":"A"},{"description":""}]}`: `{"name":1,"models":[{"id":"a"},{}]}`,
		`{"models":[3,null],"maxTokens":9007199254740993}`:               `{"models":[3,null],"maxTokens":9007199254740993}`,
		`{"models":"name"}`: `{"models":"name"}`,
		`[{"name":1}]`:      `[{"name":1}]`,
	} {
		assert.JSONEq(t, want, string(Strip("llm-deepseek", []byte(given))))
		assert.Equal(t, given, string(Strip("another", []byte(given))))
	}
}

func TestTheManualListsEveryKey(t *testing.T) {
	page, err := os.ReadFile("../../../docs/migrating.md")
	require.NoError(t, err)
	for name, paths := range ignored {
		assert.Contains(t, string(page), "| `"+name+"` | `"+strings.Join(paths, "`, `")+"` |")
	}
}
