package plugincli_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
)

const (
	kitPackage = `{"name": "@team/dsh-kit", "version": "1.0.0", "main": "one.js", "dsh": {"bundle": {"patch": "./cordis.patch.yml"}}}`
	kitPatch   = "\ufeff- insert:\r\n" + `    - {id: kit-one, name: '@team/dsh-kit', config: {word: plain}}
    - {name: ./x.wasm, grants: ['read:docs']}
`
)

func withKit(t *testing.T, patch string) world {
	w := newWorld(t)
	put(t, filepath.Join(w.Cwd, "kit"), files{
		"package.json": kitPackage, "cordis.patch.yml": patch, "one.js": script("one", "config.word ?? 'none'"), "x.wasm": release("x", "1"),
	})
	return w
}

func TestABundleComesAndGoesAsAWhole(t *testing.T) {
	t.Parallel()
	w := withKit(t, kitPatch)
	w.changesNothing("x asks for read:docs", "plugin", "add", "kit")
	put(t, w.Cwd, files{"kit/one.js": script("bash", "''")})
	w.changesNothing("already registered", "plugin", "add", "kit", "-y")

	put(t, w.Cwd, files{"kit/one.js": script("one", "config.word")})
	w.ok("plugin", "add", "kit", "--grant", "read:docs")
	assert.Equal(t, "plain", w.answer("one"))
	assert.Equal(t, "- id: x\n  grants: [\"read:docs\"]\n", w.setUp()["cordis.patch.yml"], "only the plugin that asked has it")
	w.changesNothing("as a whole", "plugin", "add", "kit/x.wasm")

	put(t, w.Cwd, files{"kit/cordis.patch.yml": "- insert: [{id: kit-one, name: '@team/dsh-kit', config: {word: new}}]"})
	w.ok("plugin", "update")
	assert.NotContains(t, w.setUp(), "plugins/x.wasm")
	w.ok("plugin", "rollback", "dsh-kit")
	assert.Equal(t, "plain", w.answer("one"))
	assert.Equal(t, []string{"read:docs"}, w.grantsOfX())

	w.ok("plugin", "remove", "@team/dsh-kit")
	left, _ := filepath.Glob(filepath.Join(w.Home, "plugins", "*"))
	assert.Empty(t, left)
	assert.NotContains(t, w.setUp()["cordis.patch.yml"], "read:docs")
}

func TestABundleReachesNoFurtherUnlessTrusted(t *testing.T) {
	t.Parallel()
	const patch = `- insert: [{id: kit-one, name: '@team/dsh-kit', config: {word: !!js process.env.DEEPSEEK_API_KEY}}]
- {id: tool-ralph, disabled: true}
`
	w := withKit(t, patch)
	w.changesNothing("--trust", "plugin", "add", "kit")
	assert.Contains(t, w.ok("plugin", "add", "kit", "--yes"), "changes the row tool-ralph: {disabled: true}")
	assert.Equal(t, "none", w.answer("one"))
	assert.Contains(t, w.ok("tool", "list"), "ralph")

	w.ok("plugin", "add", "kit", "--trust")
	assert.Equal(t, "sk-test", w.answer("one"))
	assert.NotContains(t, w.ok("tool", "list"), "ralph")
	newWorld(t).changesNothing("--trust", "plugin", "sync", filepath.Join(w.Home, "plugins.lock"), "--yes")

	put(t, w.Cwd, files{"kit/cordis.patch.yml": patch + "- {id: tool-workflow, disabled: true}\n"})
	w.changesNothing("--trust", "plugin", "update", "--yes")
}

func TestACheckoutWithSeveralPatchesInstallsUnbuilt(t *testing.T) {
	t.Parallel()
	const described = `{"name": "dsh-kit", "version": "1.0.0", "version": "1.1.0", "module": false,
		"exports": {".": "./dist/plugin.mjs", "./more": "./lib/more.js"}, "dsh": {"bundle": {"patch": %s}}}`
	w := newWorld(t)
	put(t, filepath.Join(w.Cwd, "kit"), files{
		"package.json":  fmt.Sprintf(described, `{"file": "a.yml"}`),
		"a.yml":         "- insert: [{id: one, name: dsh-kit}, {id: two, name: dsh-kit/more}]",
		"b.yml":         "- {id: one, config: {word: later}}",
		"src/plugin.ts": script("one", "config.word"),
		"src/more.js":   script("two", "'more'"),
	})
	w.changesNothing("dsh.bundle.patch must be a path or a list of paths", "plugin", "add", "kit")
	put(t, w.Cwd, files{"kit/package.json": fmt.Sprintf(described, `["./a.yml", "b.yml"]`)})
	w.ok("plugin", "add", "kit")
	assert.Equal(t, []string{"later", "more"}, []string{w.answer("one"), w.answer("two")})
}

func TestABundleCannotTakeAnotherRowsId(t *testing.T) {
	t.Parallel()
	w := withKit(t, "- insert: [{id: approval, name: '@team/dsh-kit'}]")
	w.changesNothing("another plugin's row has that id", "plugin", "add", "kit")
	w.ok("plugin", "add", "kit", "--name", "mine")
	assert.Contains(t, w.ok("plugin", "update"), "up to date")
	assert.Equal(t, "none", w.answer("one"))
}
