package jsplugin_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent/defaultmodel"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/bash"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// injecting is the plugin p, which injects a service and runs the code that it is given.
func injecting(service string) files {
	return files{"p.js": helper + `import * as fs from 'node:fs'; export const inject = ['tools', '` + service + `']
		export function apply(ctx, config) {` + evaluating + `}`}
}

func TestCommandsGoThroughTheToolBash(t *testing.T) {
	t.Parallel()
	tree := boot(t, injecting("shell"), dshtest.Options{
		Plugins: []plugin.Definition{subprocesslocal.Plugin(), bash.LocalPlugin(), shell.EnvPlugin(), shelltool.Plugin()},
	})
	const imports = `const cp = load('child_process'), {promisify} = load('util');`
	for _, source := range []string{
		`cp.execSync('touch made')`, `await promisify(cp.exec)('touch made')`, `await ctx.shell.run({command: 'touch made'})`,
		`await new Promise((_, fail) => cp.spawn('touch', ['made']).on('error', fail))`,
	} {
		assert.Contains(t, tree.Call(nil, "run", code(imports+source)).Text, `grants: ["tool:bash"]`, source)
	}
	assert.NoFileExists(t, filepath.Join(tree.Cwd, "made"))

	require.NoError(t, tree.Repatch("- {id: p, grants: [tool:bash]}"))
	files{"sub/a": "in sub"}.writeIn(t, tree.Cwd)
	for source, want := range map[string]string{
		`const r = await ctx.shell.run(ctx.shell.resolve({command: 'cat; echo $W >&2; exit 3', stdin: "it's", env: {W: 'a b'}}))
		 return [r.exitCode, r.stdout.text, r.stderr.text]`: `[3,"it's","a b\n"]`,
		`return (await promisify(cp.execFile)('printf', ['%s|', '$(id)', "a'b", '', '*', 'x=y'])).stdout`:         `$(id)|a'b||*|x=y|`,
		`return String(cp.execFileSync('cat', ['a'], {cwd: process.cwd() + '/sub'}))`:                             `in sub`,
		`return cp.execFileSync('cat', [process.cwd() + '/sub/a'], {encoding: 'utf8'})`:                           `in sub`,
		`return String(cp.execSync('wc -c', {input: Buffer.of(0, 255)})).trim()`:                                  `2`,
		`return promisify(cp.exec)('echo no >&2; exit 4').catch(e => [e.code, e.stderr])`:                         `[4,"no\n"]`,
		`return cp.execSync('cat', {input: Buffer.of(0, 255, 254, 10)}).toString('hex')`:                          `00fffe0a`,
		`return cp.spawnSync('cat >&2', {shell: true, input: Buffer.of(233), encoding: 'latin1'}).stderr`:         `é`,
		`return (await promisify(cp.execFile)('printf', ['\\377'], {encoding: 'buffer'})).stdout.toString('hex')`: `ff`,
		`return Buffer.concat(await cp.spawn('printf', ['\\377a']).stdout.toArray()).toString('hex')`:             `ff61`,
		`return cp.spawnSync('seq', ['300000'], {stdio: ['ignore', 'ignore', 2]}).error ?? 'none'`:                `none`,
		`try { cp.spawn('ls', {stdio: ['ignore', 3]}) } catch (e) { return e.message }`:                           `dsh has no file descriptor or stream at stdio[1] in node:child_process for plugins`,
		`return cp.spawnSync('no-such-program').error.code`:                                                       `ENOENT`,
		`return cp.spawnSync('sleep', ['60'], {timeout: 20}).error.code`:                                          `ETIMEDOUT`,
		`return cp.spawnSync('seq', ['300000']).error.code`:                                                       `ERR_CHILD_PROCESS_STDIO_MAXBUFFER`,
		`const c = cp.spawn('cat'); let s = ''; c.stdout.on('data', d => s += d); c.stdin.end('é')
		 return new Promise(done => c.on('close', status => done([status, s])))`: `[0,"é"]`,
		`const c = cp.spawn('sleep', ['60']); setTimeout(() => c.kill(), 20)
		 return new Promise(done => c.on('close', (...ending) => done(ending)))`: `[null,"SIGTERM"]`,
	} {
		result := tree.Call(tree.Agent(), "run", code(imports+source))
		assert.Equal(t, want, result.Text, source)
	}
}

func TestAScriptAsksAModel(t *testing.T) {
	t.Parallel()
	tree := boot(t, injecting("llm"), dshtest.Options{
		Plugins: []plugin.Definition{defaultmodel.Plugin()},
		Model:   func(*modeltest.Request) modeltest.Reply { return modeltest.Say("blue") },
	})
	tree.SkipAudit() // A direct question belongs to no session.
	ask := code(`const assembler = new (load('@deepseek-ai/dsh-llm').BlockAssembler)()
		const messages = [['system', 's'], ['user', 'a'], ['assistant', 'b'], ['user', 'c']].map(([role, text]) => ({role, content: [{type: 'text', text}]}))
		for await (const chunk of ctx.llm.stream({messages, provider: 'deepseek-official', model: 'deepseek-v4-flash'})) assembler.push(chunk)
		return [assembler.finish.kind, assembler.blocks()]`)
	assert.Regexp(t, `(?s)^\["error",\[\]\].*ask-model`, answer(t, tree, "run", ask))
	assert.Empty(t, tree.Model.Requests())

	require.NoError(t, tree.Repatch("- {id: p, grants: [ask-model, 'tokens:1000']}"))
	require.Equal(t, `["stop",[{"type":"text","text":"blue"}]]`, answer(t, tree, "run", ask))
	asked := tree.Model.Requests()[0]
	assert.Equal(t, [][]string{{"s"}, {"a", "c"}, {"b"}}, [][]string{asked.Texts("system"), asked.Texts("user"), asked.Texts("assistant")})
}

func TestAScriptFetchesAPage(t *testing.T) {
	t.Parallel()
	url, grant := startServer(t)
	patch := fmt.Sprintf("- {id: p, grants: [%q], config: {url: %q}}", grant, url)
	tree := boot(t, injecting("web"), dshtest.Options{Plugins: []plugin.Definition{web.Plugin()}, Patch: patch})
	page := code(`const {statusCode, body} = await ctx.web.fetch({url}, exec.signal); return [statusCode, body.kind, JSON.parse(body.content)]`)
	assert.Equal(t, `[200,"text",["",""]]`, answer(t, tree, "run", page))
}

func TestAWriteOnAConditionLosesNothing(t *testing.T) {
	t.Parallel()
	tree := boot(t, injecting("fs"), dshtest.Options{Patch: "- {id: p, grants: [write:.]}"})
	assert.Equal(t, `["FS_NOT_OBSERVED","FS_STALE_VERSION"]`, answer(t, tree, "run", code(`const at = await ctx.fs.resolve('a')
		const {version} = await ctx.fs.writeText(at, 'one', {kind: 'createIfAbsent'})
		await ctx.fs.writeText(at, 'second', {kind: 'replaceIfVersion', version})
		return Promise.all([{kind: 'createIfAbsent'}, {kind: 'replaceIfVersion', version}].map(c => ctx.fs.writeText(at, '', c).catch(e => e.code)))`)))
	kept, err := os.ReadFile(filepath.Join(tree.Cwd, "a"))
	require.NoError(t, err)
	assert.Equal(t, "second", string(kept))
}

func TestASectionHasThePluginsVariables(t *testing.T) {
	t.Parallel()
	source := helper + `import z from '@deepseek-ai/schemastery'
		export const Config = z.object({drink: z.string().default('tea').volatile()})
		export function apply(ctx, config) {
			let drink = config.drink.get()
			ctx.systemPrompt.section({name: 's', order: ctx.systemPrompt.getSectionOrder('TOOL_READ') + 1, text: 'Likes {{drink}}.'})
			ctx.systemPrompt.variable('drink', () => drink)
			tool(ctx, 'change', () => (drink = 'milk'))
		}`
	tree := boot(t, files{"p.js": source}, dshtest.Options{Model: modeltest.Steps(modeltest.Use("change", struct{}{}), modeltest.Say("done"))})
	tree.Ask(tree.Agent(), "go")
	requests := tree.Model.Requests()
	assert.Contains(t, requests[0].Texts("system")[0], "Likes tea.")
	assert.Contains(t, requests[1].Texts("system")[0], "Likes milk.")
}

func TestAnErrorInACallbackFailsItsCall(t *testing.T) {
	t.Parallel()
	tree := bootApply(t, evaluating, "config: {}")
	for _, later := range []string{`setTimeout(f)`, `process.nextTick(f)`, `load('zlib').gzip('a', f)`} {
		result := tree.Call(nil, "run", code(`const f = () => { throw new Error('lost') }; await new Promise(() => `+later+`)`))
		assert.ErrorContains(t, result.Err, "lost", later)
	}
	assert.Equal(t, "1", answer(t, tree, "run", code(`return 1`)))
}
