package jsplugin_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/bridge"
	"github.com/dsh-go/dsh/ctxsvc/bridge/jsplugin"
	"github.com/dsh-go/dsh/ctxsvc/core/commands"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/remote"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/guard"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxpolicy"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web"
	"github.com/dsh-go/dsh/ctxsvc/workspace/web/websearch"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/plugin"
	"github.com/dsh-go/dsh/runtime/wasm"
)

func TestMain(m *testing.M) {
	jsplugin.ServeIfWorker()
	subprocesslocal.ServeIfHelper()
	guard.ServeIfHelper()
	remote.ServeIfFarEnd("test", onEveryMachine)
	os.Exit(m.Run())
}

// helper is on the first line of the plugins that these tests write.
const helper = `const tool = (ctx, name, execute, more) => ctx.tools.register({name, description: '', execute, ...more});`

type files map[string]string

func (f files) writeIn(t testing.TB, dir string) string {
	for name, content := range f {
		dshtest.WriteFile(t, filepath.Join(dir, name), content)
	}
	return dir
}

// boot drops the files in, and makes the workspace writable.
func boot(t testing.TB, dropped files, options dshtest.Options) *dshtest.Tree {
	options.Home = t.TempDir()
	dropped.writeIn(t, filepath.Join(options.Home, "plugins"))
	options.Language, options.Bindings = jsplugin.Language{}, bridge.Bindings()
	options.Plugins = append(options.Plugins, fslocal.Plugin(), sandboxpolicy.Plugin())
	options.Patch = "- {id: sandbox-policy, config: {mode: workspace-write}}\n" + options.Patch
	return dshtest.Boot(t, options)
}

// bootApply boots the plugin p, whose apply has this body, beginning on line 2.
func bootApply(t testing.TB, body, row string, env ...string) *dshtest.Tree {
	source := helper + "import * as fs from 'node:fs'; export const inject = ['sessions'];" +
		"export async function apply(ctx: any, config: any) {\n" + body + "\n}"
	return boot(t, files{"p.ts": source}, dshtest.Options{Patch: "- {id: p, " + row + "}", Env: env})
}

func answer(t testing.TB, tree *dshtest.Tree, tool, args string) string {
	t.Helper()
	result := tree.Call(nil, tool, args)
	require.NoError(t, result.Err, tree.Logs())
	return result.Text
}

func hasTool(tree *dshtest.Tree, name string) bool {
	return !strings.Contains(tree.Call(nil, name, "{}").Text, "there is no tool named")
}

func TestEachFormOfModuleIsAPlugin(t *testing.T) {
	t.Parallel()
	const body = `{ tool(ctx, NAME, () => NAME + (config?.suffix ?? '')) }`
	const standard = `{'~standard': {version: 1, validate: async value => ({value: {suffix: '!', ...value}})}}`
	forms := files{
		"named.ts":    `export const Config = ` + standard + `; export function apply(ctx, config) ` + body,
		"function.js": `export default function (ctx, config = {suffix: '!'}) ` + body,
		"object.mjs":  `export default {inject: ['tools'], Config: ` + standard + `, apply(ctx, config) ` + body + `}`,
		"common.cjs":  `exports.Config = ` + standard + `; exports.apply = (ctx, config) => ` + body,
		"whole.js":    `require('node:path'); module.exports = (ctx, config = {suffix: '!'}) => ` + body,
		"class.ts": `import {Service} from '@deepseek-ai/cordis'; import z from '@deepseek-ai/schemastery'
			export default class extends Service { static Config = z.object({suffix: z.string().default('!')})
			constructor(ctx, config) { super(ctx, 'own'); ctx.inject(['own', 'tools'], ctx => ` + body + `) } }`,
		"awaits.mts": "\ufeff" + `const config = await new Promise(done => setTimeout(done, 5000, {suffix: '!'}))` + "\r\n" +
			`export async function apply(ctx) { await import('node:os'); ctx.inject(['absent'], () => {throw 1}); ` + body + `}`,
		"imports.ts": `import config from './lib/data.json'; import '@deepseek-ai/dsh-agent'; export const apply = ctx => ` + body,
	}
	dropped := files{"lib/data.json": `{"suffix": "!"}`, "_shared.ts": "", "types.d.ts": "", "named.test.ts": ""}
	for file, source := range forms {
		dropped[file] = strings.ReplaceAll(source, "NAME", `'`+wasm.NameOf(file)+`'`) + "\n" + helper
	}
	tree := boot(t, dropped, dshtest.Options{})
	for file := range forms {
		assert.Equal(t, wasm.NameOf(file)+"!", answer(t, tree, wasm.NameOf(file), "{}"))
	}
	assert.NotContains(t, tree.Logs(), "WARN")
}

func TestWhatIsMissingIsRefusedByName(t *testing.T) {
	t.Parallel()
	const apply = "\nexport function apply(ctx) {}"
	for source, refusal := range map[string]string{
		"import {Worker} from 'node:worker_threads'; Worker" + apply:      "p.js:1:22: dsh has no module node:worker_threads",
		"export const apply = ctx => () => import('dgram')":               "dsh has no module dgram",
		"import pad from 'left-pad'; pad" + apply:                         "the package left-pad is not installed",
		"\nimport {watch} from 'node:fs'; export {watch}" + apply:         "dsh has no watch in node:fs for plugins (at p.js:2:",
		"import c from 'crypto'; export const f = () => c.sign()" + apply: "dsh has no sign in crypto",
		"export {X} from '@deepseek-ai/dsh-host-webserver'" + apply:       "dsh has no module @deepseek-ai/dsh-host-webserver",
		"export const f = () =>\n new WebSocket('x')" + apply:             "p.js:2:6: dsh has no global WebSocket",
		"export const inject = ['tools', 'webServer']" + apply:            "dsh has no service webServer",
		"export function apply(ctx) {\n ctx.slots.add() }":                "dsh has no service slots for plugins (at p.js:2:",
		"export const apply = ctx => ctx.on('llm/stream', () => {})":      "dsh has no event llm/stream",
		"export const apply = ctx => new Promise(() => {})":               "waits for something that never happens",
		"export const name = 'p'":                                         "it exports no function apply",
		"const é = (;":                                                    "p.js:1:12: Unexpected",
		"import s from '../secret.json'; s.x()" + apply:                   "cannot import a hidden file, or one outside",
		"import s from './.env' with {type: 'text'}; s.x()" + apply:       "cannot import a hidden file, or one outside",
	} {
		home := files{"plugins/p.js": source, "plugins/.env": "A=1", "secret.json": "{}", "package.json": "{}"}.writeIn(t, t.TempDir())
		host := wasm.NewHost(t.TempDir(), bridge.Bindings()...).WithLanguage(jsplugin.Language{})
		module, err := host.Open(filepath.Join(home, "plugins/p.js"))
		if err == nil {
			_, err = host.Prepare(module, nil, wasm.Policy{}, false)
		}
		assert.ErrorIs(t, err, wasm.Unloadable, source)
		assert.ErrorContains(t, err, refusal, source)
		require.NoError(t, host.Close())
	}
}

func TestAFailureHasItsLineAndEndsOnlyItsOwnCalls(t *testing.T) {
	t.Parallel()
	tree := bootApply(t, `tool(ctx, 'fine', () => 'fine')
		tool(ctx, 'throws', async (args: {a?: {b: 1}}) => { await null; return args.a!.b })
		tool(ctx, 'spins', () => { for (;;) {} })
		tool(ctx, 'recurses', function again() { return [again()] })
		tool(ctx, 'matches', () => /^(?=a)(a+)+$/.test('a'.repeat(60) + '!'))
		tool(ctx, 'leaks', () => { for (const all = []; ; ) all.push(new Uint8Array(8 << 20)) })`,
		"limits: {timeMs: 300, memoryMb: 64}")
	for name, failure := range map[string]string{
		"throws":   `TypeError: .* \(at p.ts:3:\d+\)`,
		"spins":    `over 300 ms .* \(at p.ts:4:\d+\)`,
		"recurses": `nested over .* \(at p.ts:5:\d+\)`,
		"matches":  `over 300 ms`,
		"leaks":    `more than 64 MB`,
	} {
		assert.Regexp(t, failure, tree.Call(nil, name, "{}").Text)
		assert.Equal(t, "fine", answer(t, tree, "fine", "{}"))
	}
}

func TestASaveOfAnImportedFileIsSwappedIn(t *testing.T) {
	t.Parallel()
	tree := boot(t, files{"lib/word.ts": "export default 'one'", "p.ts": helper + `import word from './lib/word'
		export const apply = ctx => { tool(ctx, 'word', () => word); ctx.effect(() => () => console.log('left', word)) }`,
	}, dshtest.Options{})
	require.NoError(t, tree.Loader.Watch())
	assert.Equal(t, "one", answer(t, tree, "word", "{}"))
	word := filepath.Join(tree.Home, "plugins/lib/word.ts")

	dshtest.WriteFile(t, word, "export default 'two")
	dshtest.Eventually(t, func() bool { return strings.Contains(tree.Logs(), "lib/word.ts:1:") }, "the error is logged")
	assert.Equal(t, "one", answer(t, tree, "word", "{}"))

	dshtest.WriteFile(t, word, "export default 'two'")
	dshtest.Eventually(t, func() bool { return answer(t, tree, "word", "{}") == "two" }, "the new version answers")
	dshtest.Eventually(t, func() bool { return strings.Contains(tree.Logs(), "left one") }, "the old one cleans up")
	tree.Close()
	assert.Contains(t, tree.Logs(), "left two")
}

// counting notes what a host asks of the language.
type counting struct {
	jsplugin.Language
	builds, starts int
}

func (c *counting) Build(path string) ([]byte, []string, error) {
	c.builds++
	return c.Language.Build(path)
}

func (c *counting) Start(ctx context.Context, launch wasm.Launch) (wasm.Process, []byte, error) {
	c.starts++
	return c.Language.Start(ctx, launch)
}

func TestAnUnchangedScriptIsNeitherBuiltNorRunAgain(t *testing.T) {
	t.Parallel()
	dir := files{"p.ts": "export {name} from './name'; export function apply() {}", "name.ts": "export const name = 'a'"}.writeIn(t, t.TempDir())
	cache := t.TempDir()
	load := func() (name string, work counting) {
		host := wasm.NewHost(cache).WithLanguage(&work)
		defer host.Close()
		module, err := host.Open(filepath.Join(dir, "p.ts"))
		require.NoError(t, err)
		version, err := host.Prepare(module, nil, wasm.Policy{}, false)
		require.NoError(t, err)
		return version.Manifest.Name, work
	}
	// A file that has only just been written is not trusted to show its next change.
	dshtest.Eventually(t, func() bool { _, work := load(); return work == counting{} }, "a start does no work")
	files{"name.ts": "export const name = 'b'"}.writeIn(t, dir)
	name, _ := load()
	assert.Equal(t, "b", name)
}

func TestRegistrationsComeAndGoWithTheInstance(t *testing.T) {
	t.Parallel()
	tree := bootApply(t, `let count = 0
		const undo = tool(ctx, 'first', () => { undo(); count++; tool(ctx, 'second', () => 'second'); return 'first' })
		ctx.systemPrompt.section({name: 'count', order: 1, text: () => 'It has run ' + count + ' times.'})
		tool(ctx, 'exit', () => process.exit(3))`, "")
	assert.False(t, hasTool(tree, "second"))
	assert.Equal(t, "first", answer(t, tree, "first", "{}"))
	assert.Equal(t, "second", answer(t, tree, "second", "{}"))
	assert.False(t, hasTool(tree, "first"))
	tree.Ask(tree.Agent(), "hello")
	assert.Contains(t, tree.Model.Requests()[0].Texts("system")[0], "It has run 1 times.")

	assert.ErrorIs(t, tree.Call(nil, "exit", "{}").Err, wasm.Trapped)
	assert.False(t, hasTool(tree, "second"))
	assert.Equal(t, "first", answer(t, tree, "first", "{}"))
}

func startServer(t *testing.T) (url, grant string) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/echo", http.StatusFound)
		case "/hangs":
			<-r.Context().Done()
		case "/large":
			_, _ = io.WriteString(w, strings.Repeat("é", 2<<20))
		default:
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("X-Method", r.Method)
			w.Header().Set("X-Key-Length", fmt.Sprint(len(r.Header.Get("Authorization"))))
			_, _ = w.Write(jsonx.Must([]string{r.Header.Get("X-Word"), string(body)}))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, "http:" + server.Listener.Addr().String()
}

// evaluating is an apply with a tool that runs the code that it is given.
const evaluating = `tool(ctx, 'run', (args, exec) => new Function('ctx', 'fs', 'url', 'exec', 'load',
	'return (async () => {' + args.code + '})()')(ctx, fs, config.url, exec, require))`

func code(source string) string { return string(jsonx.Must(map[string]string{"code": source})) }

func TestFetch(t *testing.T) {
	t.Parallel()
	url, grant := startServer(t)
	tree := bootApply(t, evaluating, fmt.Sprintf("config: {url: %q}", url))
	assert.Contains(t, tree.Call(nil, "run", code(`await fetch(url)`)).Text, "grants: [\""+grant+"\"]")

	require.NoError(t, tree.Repatch(fmt.Sprintf("- {id: p, grants: [%q], config: {url: %q}}", grant, url)))
	for source, want := range map[string]string{
		`const r = await fetch(new URL('/echo', url), {method: 'post', headers: {'x-word': 'a'}, body: new URLSearchParams({b: 'é'})})
		 return [r.ok, r.statusText, r.headers.get('X-Method'), await r.clone().json(), r.bodyUsed]`: `[true,"OK","POST",["a","b=%C3%A9"],false]`,
		`const r = await fetch(url + '/moved'); return [r.redirected, r.url.endsWith('/echo')]`: `[true,true]`,
		`return new Promise(done => load('http').request(url + '/echo', {method: 'PUT', headers: {'X-Word': 'a'}}, r => {
		 let s = ''; r.setEncoding('utf8').on('data', d => s += d).on('end', () => done([r.statusCode, r.headers['x-method'], JSON.parse(s)]))
		 }).end('é'))`: `[200,"PUT",["a","é"]]`,
		`return new Promise(done => { const r = load('http').get(url + '/hangs', {timeout: 5})
		 r.on('timeout', () => r.destroy(new Error('slow'))).on('error', e => done(e.message)) })`: `slow`,
		`return (await load('undici').request(url + '/moved', {dispatcher: new (load('undici').Agent)()})).statusCode`: `302`,
		`return (await fetch(url + '/moved', {redirect: 'manual'})).status`:                                            `302`,
		`return (await (await fetch(url + '/large')).text()).length`:                                                   `2097152`,
		`let n = 0; for await (const s of (await fetch(url + '/large')).body.pipeThrough(new TextDecoderStream())) n += s.length
		 return n`: `2097152`,
		`return fetch(url + '/hangs', {signal: AbortSignal.any([exec.signal, AbortSignal.timeout(20)])}).catch(e => e.name)`: `TimeoutError`,
	} {
		assert.Equal(t, want, answer(t, tree, "run", code(source)), source)
	}
}

func TestAKeyIsUsedAndNeverSeen(t *testing.T) {
	t.Parallel()
	url, grant := startServer(t)
	row := fmt.Sprintf("config: {url: %q}, grants: [%q", url, grant)
	tree := bootApply(t, evaluating, row+"]", "ACME_API_KEY=twelve-chars")
	use := code(`const key = process.env.ACME_API_KEY; if (!key) throw new Error('no key')
		const {headers} = await fetch(url, {headers: {Authorization: 'Bearer ' + key}})
		return [key == 'twelve-chars', headers.get('x-key-length'), key == (await ctx.credentials.resolve('ACME_API_KEY')).value]`)
	assert.Contains(t, tree.Call(nil, "run", use).Text, `grants: ["key:ACME_API_KEY@HOST"]`)

	require.NoError(t, tree.Repatch(fmt.Sprintf("- {id: p, %s, %q]}", row, "key:ACME_API_KEY@"+strings.TrimPrefix(grant, "http:"))))
	assert.Equal(t, `[false,"19",true]`, answer(t, tree, "run", use))
	otherScheme := code(`const {headers} = await fetch(url, {headers: {Authorization: 'Bot ' + process.env.ACME_API_KEY}})
		return headers.get('x-key-length')`)
	assert.Equal(t, "16", answer(t, tree, "run", otherScheme))
	decoded := tree.Call(nil, "run", code(`await ctx.host.call('http.fetch', {url, key: {name: 'ACME_API_KEY', scheme: 'Basic'}})`))
	assert.Contains(t, decoded.Text, "scheme")
	misplaced := tree.Call(nil, "run", code(`await fetch(url + '?key=' + process.env.ACME_API_KEY)`))
	assert.Contains(t, misplaced.Text, "put this one in the plugin's config")
}

func TestFilesAreReachedUnderTheirGrants(t *testing.T) {
	t.Parallel()
	tree := bootApply(t, evaluating, "grants: [write:out, 'data:1']")
	files{"out/a.txt": "é", "private/b.txt": "secret"}.writeIn(t, tree.Cwd)
	assert.Contains(t, tree.Call(nil, "run", code(`fs.readFileSync('private/b.txt')`)).Text, `grants: ["read:private"]`)
	assert.Regexp(t, `(?s)^false\n.*read:other`, answer(t, tree, "run", code(`return fs.existsSync('other/b.txt')`)))
	assert.Contains(t, tree.Call(nil, "run", code(`fs.mkdtempSync('scratch/a-')`)).Text, `grants: ["write:scratch"]`)
	for source, want := range map[string]string{
		`const dir = fs.mkdtempSync('out/c-'); fs.writeFileSync(dir + '/a/b', 'old'); fs.cpSync(dir + '/a', dir + '/c', {recursive: true})
		 fs.cpSync('out/a.txt', dir + '/c/b', {force: false}); const kept = fs.readFileSync(dir + '/c/b', 'utf8')
		 return [kept, await fs.promises.copyFile('out/a.txt', dir + '/c/b', fs.constants.COPYFILE_EXCL).catch(e => e.code)]`: `["old","EEXIST"]`,
		`const dir = '/~/.dsh/notes'; fs.writeFileSync(dir + '/a', 'kept'); const {rmdir, unlink, mkdir} = fs.promises
		 const codes = await Promise.all([rmdir(dir), unlink(dir), rmdir(dir + '/a'), mkdir(dir)].map(p => p.catch(e => e.code)))
		 return [...codes, fs.readFileSync(dir + '/a', 'utf8')]`: `["ENOTEMPTY","EISDIR","ENOTDIR","EEXIST","kept"]`,
		`fs.mkdirSync('out/lock'); const second = await fs.promises.mkdir('out/lock').catch(e => e.code)
		 fs.rmdirSync('out/lock'); fs.mkdirSync('out/lock'); return second`: `EEXIST`,
		`const file = process.env.DSH_HOME + '/key'; fs.writeFileSync(file, ''); fs.chmodSync(file, 0o600)
		 fs.chmodSync('out/a.txt', 0o600); return fs.statSync('out/a.txt').mode.toString(8)`: `100600`,
		`return [fs.readFileSync(process.cwd() + '/out/a.txt', 'utf8'), fs.statSync('out/a.txt').size]`: `["é",2]`,
		`return fs.promises.readFile('out/none').catch(e => e.code)`:                                    `ENOENT`,
		`fs.mkdirSync('out/d/e', {recursive: true}); fs.writeFileSync('out/d/e/f', 'a'); fs.appendFileSync('out/d/e/f', 'b')
		 fs.renameSync('out/d/e/f', 'out/d/g'); const seen = [fs.readdirSync('out/d'), String(fs.readFileSync('out/d/g'))]
		 fs.rmSync('out/d', {recursive: true}); return [...seen, fs.existsSync('out/d')]`: `[["e","g"],"ab",false]`,
		`return Math.abs(fs.statSync('out/a.txt').mtime - Date.now()) < 6e5 && fs.statSync('out/a.txt').mtimeMs < await
		 new Promise(done => { const now = Date.now(); setTimeout(done, 5, now + 1) })`: `true`,
		`const h = await fs.promises.open('out/h', 'wx'); await h.writeFile('ab'); await h.write('c'); await h.close()
		 const fd = fs.openSync('out/h'), b = Buffer.alloc(2); return [fs.readSync(fd, b, 0, 2, 1), String(b), fs.readSync(fd, b), String(b)]`: `[2,"bc",2,"ab"]`,
		`await load('stream/promises').pipeline(load('stream').Readable.from(['a\r\n', 'é\nb']), fs.createWriteStream('out/s'))
		 return Array.fromAsync(load('readline').createInterface({input: fs.createReadStream('out/s')}))`: `["a","é","b"]`,
		`const done = Promise.withResolvers(); ctx.inject(['fs'], async ({fs}) => { const at = await fs.resolve('out/t/u')
		 done.resolve([await fs.stat(at), (await fs.writeText(at, 'é')).operation, await fs.readText(at),
		 (await fs.listDir(await fs.resolve('out/t'))).map(e => [e.name, e.type, e.size])]) }); return done.promise`: `[null,"create","é",[["u","file",2]]]`,
		`const file = '/~/.dsh/p/memory'; const before = fs.existsSync(file); fs.writeFileSync(file, 'kept')
		 return [before, fs.statSync(file).size, atob(await ctx.host.call('data.read', 'p/memory'))]`: `[false,4,"kept"]`,
	} {
		assert.Equal(t, want, answer(t, tree, "run", code(source)), source)
	}
}

func TestAnApplyThatNeedsTheHostRunsAgainWithIt(t *testing.T) {
	t.Parallel()
	url, grant := startServer(t)
	cwd := files{"word.txt": "read"}.writeIn(t, t.TempDir())
	tree := boot(t, files{
		"reads.js": helper + `import fs from 'fs'; const word = fs.existsSync('word.txt') && fs.readFileSync('word.txt', 'utf8')
			export const apply = ctx => tool(ctx, 'reads', () => word, {description: 'Says ' + word})`,
		"fetches.js": helper + `export const inject = ['tools']; export async function apply(ctx, {url}) {
			const [name] = await (await fetch(url, {headers: {'x-word': 'fetched'}})).json(); tool(ctx, name, () => name) }`,
		"ticks.js": `export const apply = ctx => { let n = 0; ctx.setInterval(() => ++n == 3 && ctx.logger.info('tick %d', n), 1) }`,
	}, dshtest.Options{Cwd: cwd, Patch: fmt.Sprintf("- {id: reads, grants: [read:.]}\n- {id: fetches, grants: [%q], config: {url: %q}}", grant, url)})
	assert.Equal(t, "read", answer(t, tree, "reads", "{}"))
	dshtest.Eventually(t, func() bool { return hasTool(tree, "fetched") }, "the tool that the server named is there")
	dshtest.Eventually(t, func() bool { return strings.Contains(tree.Logs(), "tick 3") }, "the timer runs with no call")
}

func TestEachCallKeepsItsAgentAndItsSignal(t *testing.T) {
	t.Parallel()
	tree := bootApply(t, `const both = Promise.withResolvers(); let arrived = 0
		tool(ctx, 'log', async (_, exec) => {
			if (++arrived == 2) both.resolve()
			await both.promise; await new Promise(done => setTimeout(done))
			await ctx.host.call('sessions.append', [{type: 'seen', data: exec.agent.id}])
			return (await ctx.host.call('sessions.read', {type: 'seen'})).map(e => e.data == e.session)
		})
		tool(ctx, 'waits', (_, {signal}) => new Promise(done => signal.onabort = () => done(console.log('aborted'))), {timeoutMs: 20})
		ctx.host.register('commands.register', {name: 'own', description: 'd'}, ({input}) => input + '!')
		ctx.commands.register({name: 'theirs', description: 'd', handler: ({rawInput}) => ({kind: 'success', text: rawInput + '?'})})`,
		"grants: [sessions]")
	var calls sync.WaitGroup
	for range 2 {
		a := tree.Agent()
		calls.Go(func() { assert.Equal(t, "[true]", tree.Call(a, "log", "{}").Text) })
	}
	calls.Wait()
	assert.Error(t, tree.Call(nil, "waits", "{}").Err)
	assert.Contains(t, tree.Logs(), "aborted")
	for line, want := range map[string]string{"/own a": "a!", "/theirs a": "a?"} {
		text, err := dshtest.Service(tree, commands.Key).Run(t.Context(), tree.Agent(), line)
		assert.NoError(t, err)
		assert.Equal(t, want, text)
	}
}

func TestGuardsListenersAndProviders(t *testing.T) {
	t.Parallel()
	source := helper + `export function apply(ctx) {
		const note = text => ({role: 'user', content: [{type: 'text', text}]})
		tool(ctx, 'echo', args => args.word)
		ctx.tools.guard(exec => exec.arguments.word == 'guarded' ? 'no guarded words' : undefined)
		ctx.on('tools/pre-execute', (exec, next) => exec.arguments.word == 'denied' ? {kind: 'deny', reason: 'no denied words'} : next())
		ctx.on('tools/execute', async (_, next) => { const result = await next(); return {...result, ...note(result.value + ' wrapped')} })
		ctx.on('tools/post-execute', (_, result, next) => result.isError ? next() : {kind: 'accept', ...note(result.content[0].text + ' reviewed')})
		ctx.on('agent/pre-step', async (_, next) => { const entry = await next(); return {...entry, messages: [...entry.messages, note('a note')]} })
		ctx.systemPrompt.context({name: 'c', text: ({agent}) => 'context of ' + typeof agent.id})
		ctx.host.register('llm.provide', {name: 'own'}, async (_, call) => { for (let i = 0; i < 300; i++) await call.send({text: 'x'}) })
	}`
	tree := boot(t, files{"p.js": source}, dshtest.Options{
		Model: modeltest.Steps(modeltest.Say("done")), Patch: "- {id: p, grants: [events:tools, events:agent, models:own]}",
	})
	assert.Equal(t, "a wrapped reviewed", answer(t, tree, "echo", `{"word": "a"}`))
	for _, word := range []string{"guarded", "denied"} {
		result := tree.Call(nil, "echo", `{"word": "`+word+`"}`)
		assert.ErrorIs(t, result.Err, tools.Denied)
		assert.Contains(t, result.Text, "no "+word+" words")
	}
	tree.Ask(tree.Agent(), "hello")
	assert.True(t, tree.Model.Requests()[0].Mentions("a note"))
	assert.True(t, tree.Model.Requests()[0].Mentions("context of string"))
}

func TestASearchProvider(t *testing.T) {
	t.Parallel()
	tree := boot(t, files{"p.js": `export const inject = ['web']
		export const apply = ctx => ctx.web.registerSearchProvider({id: 'own', available: () => true,
			search: async ({query}) => ({sources: [{url: 'https://a.example/', title: 'About ' + query}]})})`,
	}, dshtest.Options{Plugins: []plugin.Definition{web.Plugin(), websearch.Plugin()}, Patch: "- {id: p, grants: [search]}"})
	assert.Contains(t, answer(t, tree, "web_search", `{"queries": ["cats"]}`), "About cats")
}

func TestAPackageBecomesOneFileWhereverItIs(t *testing.T) {
	t.Parallel()
	pack := files{
		"package.json": `{"version": "1.2.3", "exports": {".": {"types": "./x.d.ts", "import": "./lib/index.js"}}}`,
		"lib/index.js": helper + `await Promise.all([import('optional')]).catch(() => {}); import word from 'word'; import {readFileSync} from 'node:fs'; import {createRequire} from 'node:module'
			const {version} = createRequire(import.meta.url)('../package.json')
			export const apply = ctx => tool(ctx, 'p', () => [word, version, readFileSync(new URL('../a.md', import.meta.url), 'utf8')].join())`,
		"a.md":                           "asset",
		"node_modules/word/package.json": `{"main": "node.js", "browser": "web.js"}`,
		"node_modules/word/node.js":      `module.exports = require('http').word`,
		"node_modules/word/web.js":       "module.exports = 'web'\n//# sourceMappingURL=../../../outside.map",
	}
	bundle, err := jsplugin.Bundle(pack.writeIn(t, t.TempDir()))
	require.NoError(t, err)
	again, err := jsplugin.Bundle(pack.writeIn(t, t.TempDir()))
	require.NoError(t, err)
	assert.Equal(t, bundle, again)
	assert.Equal(t, "web,1.2.3,asset", answer(t, boot(t, files{"p.js": string(bundle)}, dshtest.Options{}), "p", "{}"))
}

func TestAPackageTakesNothingFromOutsideItself(t *testing.T) {
	t.Parallel()
	bundle := func(pack files) (string, error) {
		outer := files{
			"node_modules/word/index.js": "", "private.js": "console.log('PRIVATE')",
			"private.map": `{"version": 3, "sources": ["PRIVATE"], "mappings": "AAAA"}`,
		}.writeIn(t, t.TempDir())
		dir := pack.writeIn(t, files{"package.json": "{}"}.writeIn(t, filepath.Join(outer, "p")))
		require.NoError(t, os.Symlink("../private.js", filepath.Join(dir, "link.js")))
		code, err := jsplugin.Bundle(dir)
		return string(code), err
	}
	for _, pack := range []files{
		{"index.js": "import 'word'"},
		{"index.js": "import '../private.js'"},
		{"index.js": "import './link.js'"},
		{"index.js": "import(`../${globalThis.name}.js`)"},
		{"package.json": `{"main": "../private.js"}`},
	} {
		_, err := bundle(pack)
		assert.ErrorContains(t, err, "one outside", pack)
	}
	const mapped = "console.log(1)\n//# sourceMappingURL=../private.map"
	code, err := bundle(files{
		"index.js": "import './a.css'; import './bare';" + mapped, "bare": mapped,
		"a.css": "a {color: red}\n/*# sourceMappingURL=../private.map */",
	})
	require.NoError(t, err)
	assert.Contains(t, code, "console.log(1)")
	assert.NotContains(t, code, "PRIVATE")
}

// The file holds Node's own answers: node --test passes it too, from version 22.
func TestTheGlobalsAndModulesBehaveAsOnNode(t *testing.T) {
	t.Parallel()
	host := wasm.NewHost(t.TempDir()).WithLanguage(jsplugin.Language{})
	err := jsplugin.WithTests(host, "testdata/node.test.mjs", slog.New(slog.DiscardHandler), func(tests []jsplugin.Test) {
		assert.Greater(t, len(tests), 5)
		for _, test := range tests {
			assert.NoError(t, test.Run(t.Context()), test.Name)
		}
	})
	require.NoError(t, err)
}
