package jsplugin_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/bridge/jsplugin"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/runtime/wasm"
)

// typical is a plugin with a config and one tool, which gives the answer.
func typical(name string, answer int) string {
	return fmt.Sprintf(`import {defineTool} from '@deepseek-ai/dsh-tools'
		import z from '@deepseek-ai/schemastery'
		export const Config = z.object({word: z.string().default('a')})
		export const apply = (ctx: any) => ctx.tools.register(defineTool({
			name: '%s', description: 'd', parameters: {text: {type: 'string'}},
			output: {schema: {type: 'integer'}, render: (_: {}, n: number) => [{type: 'text', text: String(n)}]},
			execute: async () => %d,
		}))`, name, answer)
}

func BenchmarkSaveToLive(b *testing.B) {
	tree := boot(b, files{"p.ts": typical("p", 0)}, dshtest.Options{})
	require.NoError(b, tree.Loader.Watch())
	save := func(n int) {
		files{"plugins/p.ts": typical("p", n)}.writeIn(b, tree.Home)
		for answer(b, tree, "p", "{}") != fmt.Sprint(n) {
			time.Sleep(time.Millisecond)
		}
	}
	first := int(time.Now().UnixMilli()) // The cache must not know any version.
	save(first)
	for n := first + 1; b.Loop(); n++ {
		save(n)
	}
}

func BenchmarkCall(b *testing.B) {
	tree := boot(b, files{"p.ts": typical("p", 0)}, dshtest.Options{})
	answer(b, tree, "p", "{}")
	for b.Loop() {
		answer(b, tree, "p", `{"text": "a"}`)
	}
}

func BenchmarkStartWithTenScripts(b *testing.B) {
	dir, cache, bindings := b.TempDir(), b.TempDir(), bridge.Bindings()
	for i := range 10 {
		files{fmt.Sprint(i, ".ts"): typical(fmt.Sprint("p", i), i)}.writeIn(b, dir)
	}
	start := func() {
		host := wasm.NewHost(cache, bindings...).WithLanguage(jsplugin.Language{})
		defer host.Close()
		for i := range 10 {
			module, err := host.Open(filepath.Join(dir, fmt.Sprint(i, ".ts")))
			require.NoError(b, err)
			_, err = host.Prepare(module, nil, wasm.Policy{}, false)
			require.NoError(b, err)
		}
	}
	start()
	start()
	for b.Loop() {
		start()
	}
}
