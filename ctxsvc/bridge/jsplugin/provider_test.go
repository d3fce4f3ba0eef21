package jsplugin_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/ctxsvc/core/agent/defaultmodel"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestAProviderNeedNotWaitForItsChunks(t *testing.T) {
	t.Parallel()
	source := helper + `export const inject = ['tools', 'llm']; export function apply(ctx) {
		ctx.host.register('llm.provide', {name: 'own'}, (_, {send}) => {
			const chunk = {}
			for (chunk.text of ('a😀'.repeat(100) + '\ud83d').split('')) send(chunk)
		})
		tool(ctx, 'ask', async () => (await ctx.host.call('llm.ask', {prompt: 'hi', model: 'own/m'})).text)
	}`
	tree := boot(t, files{"p.js": source}, dshtest.Options{
		Plugins: []plugin.Definition{defaultmodel.Plugin()}, Patch: "- {id: p, grants: [models:own, ask-model, 'tokens:100000']}",
	})
	tree.SkipAudit() // A direct question belongs to no session.
	assert.Equal(t, strings.Repeat("a😀", 100)+"\ufffd", answer(t, tree, "ask", "{}"))
}
