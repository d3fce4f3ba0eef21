package plugincli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// typedUse has a mistake after each @ts-expect-error, so it compiles only if the types catch them.
const typedUse = `import type { Context } from '@deepseek-ai/cordis'
import { defineTool } from '@deepseek-ai/dsh-tools'
import Schema from '@deepseek-ai/schemastery'

export const Config: Schema<{ count: number }> = Schema.object({ count: Schema.natural().default(1) })

export async function apply(ctx: Context) {
  const keys: string[] = await ctx.host.call('state.list', '')
  ctx.host.register('timers.every', { name: keys[0], everyMs: 1000 }, async () => {})
  for await (const piece of ctx.host.stream('http.stream', { url: '' })) piece.status?.toFixed()
  ctx.on('tools/pre-execute', (exec, next) => (exec.name === 'bash' ? { kind: 'deny' } : next()))
  // @ts-expect-error
  ctx.host.call('state.lost', '')
  // @ts-expect-error
  ctx.host.call('http.fetch', { address: '' })
  defineTool({
    name: 'a', description: 'b', parameters: { unit: { type: 'string', enum: ['C', 'F'], required: true } },
    output: { schema: { type: 'string' }, render: (_, text) => [{ type: 'text', text }] },
    // @ts-expect-error
    execute: args => (args.unit === 'K' ? 'a' : 'b'),
  })
}
`

func nodeModules(t *testing.T) string {
	modules := os.Getenv("DSH_TEST_NODE_MODULES")
	if modules == "" {
		t.Skip("DSH_TEST_NODE_MODULES does not name a directory in which typescript and diff are installed")
	}
	return modules
}

// copyExample makes a project of plugins-src/examples/text-diff, with its package installed.
func copyExample(t *testing.T, dir string) {
	modules := nodeModules(t)
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(dshtest.Root(t), "plugins-src/examples/text-diff"))))
	require.NoError(t, os.RemoveAll(filepath.Join(dir, "node_modules")))
	require.NoError(t, os.CopyFS(filepath.Join(dir, "node_modules/diff"), os.DirFS(filepath.Join(modules, "diff"))))
}

func TestATypeScriptProjectIsTyped(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.ok("plugin", "new", "greet", "--lang", "ts")
	copyExample(t, filepath.Join(w.Cwd, "greet", "example"))
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "greet", "use.ts"), typedUse)
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "greet", "dsh.d.ts"), "// from an older dsh")
	w.ok("plugin", "upgrade", "greet")
	tsc := exec.Command(filepath.Join(nodeModules(t), ".bin", "tsc"), "-p", "greet", "--skipLibCheck", "false")
	tsc.Dir = w.Cwd
	output, err := tsc.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestAFailingTestHasItsLineAndStopsNoOther(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.refused("has no file named *.test.ts", "plugin", "test")
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "a.test.ts"), `import assert from 'node:assert'
		import fs, {readFileSync} from 'node:fs'; import {start, test} from 'dsh:test'
		test('is wrong', () => assert.equal(1, 2))
		test('crashes', () => process.exit(1))
		test('has its fakes', async () => {
			const execute = async () => readFileSync('a', 'utf8') + await (await fetch('https://a.example')).text()
			const plugin = {apply: ctx => ctx.tools.register({name: 't', execute})}
			const dsh = await start(plugin, {files: {a: 'file, '}, fetch: request => new Response(request.url)})
			assert.equal((await dsh.call('t')).text, 'file, https://a.example/')
			for (const top of ['top', '/~/.dsh/top']) {
				fs.mkdirSync(top + '/empty', {recursive: true}); fs.appendFileSync(top + '/log', 'a', {mode: 0o600})
				fs.appendFileSync(top + '/log', 'b'); fs.writeSync(fs.openSync(top + '/log', 'r+'), 'X'); fs.cpSync(top, top + '2', {recursive: true})
				fs.rmSync(top, {recursive: true}); fs.renameSync(top + '2/log', top + '2/moved')
				const seen = [fs.existsSync(top), fs.readdirSync(top + '2'), fs.lstatSync(top + '2/moved').mode, readFileSync(top + '2/moved', 'utf8')]
				assert.deepEqual(seen, [false, ['empty', 'moved'], 0o100600, 'Xb'])
			}
		})`)
	run := w.Run("plugin", "test")
	assert.Equal(t, 1, run.Exit())
	assert.Regexp(t, `FAIL  is wrong\n.*\(at a.test.ts:3:\d+\)\nFAIL  crashes\n.*\nok    has its fakes\n1 passed, 2 failed`, run.Output())
	assert.Contains(t, w.ok("plugin", "test", "--run", "fakes"), "1 passed, 0 failed")
	assert.Equal(t, 1, w.Run("plugin", "test", "--run", "matches none").Exit())
}

// DeepSeek Harness 0.1.0-rc.8 sends a model these same bytes for this file.
func TestTheExampleInTypeScript(t *testing.T) {
	t.Parallel()
	requests := make(chan *modeltest.Request, 1)
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Step() == 0 {
			return modeltest.Use("text_diff", `{"before": "a\nb\nc\n中\ne\n", "after": "a\nb\nc\né😀\ne\n"}`)
		}
		requests <- r
		return modeltest.Say("done")
	})
	copyExample(t, filepath.Join(w.Cwd, "text-diff"))
	for _, args := range [][]string{
		{"plugin", "add", "text-diff"}, {"config", "set", "text-diff", "context=1"}, {"--profile", "headless", "compare"},
	} {
		run := w.Run(args...)
		require.Equal(t, 0, run.Exit(), run.Errors())
	}
	request := <-requests
	assert.Equal(t, "@@ -3,3 +3,3 @@\n c\n-中\n+é😀\n e", request.LastResult())
	assert.Contains(t, request.Texts("system")[0], "not in files. Its lines of context: 1.")
	assert.Contains(t, string(request.Body), `{"type":"object","properties":{`+
		`"before":{"type":"string","description":"The earlier text."},`+
		`"after":{"type":"string","description":"The later text."}},"required":["before","after"]}`)
}
