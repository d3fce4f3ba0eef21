package plugincli_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/runtime/wasm/wasmtest"
)

func TestAPluginGoesByItsManifestsName(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	put(t, w.Cwd, files{
		"x-1.2.0.wasm": release("x", "1.2.0", "read:docs"), "x-1.3.0.wasm": release("x", "1.3.0"), "clock.wasm": release("x", "6.6.6"),
		"late.wasm": string(wasmtest.Guest{Manifest: `{"abi": 1, "name": "late", "minDsh": "99.1.0", "later": true}`}.Bytes()),
		"late.js":   script("late", "''") + "export const minDsh = '99.2.0'",
	})
	assert.Regexp(t, `^x 1\.2\.0 .*\n  about +Tells its version\n`, w.ok("plugin", "add", "x-1.2.0.wasm", "-y"))
	assert.Equal(t, []string{"read:docs"}, w.grantsOfX())
	w.ok("plugin", "add", "x-1.3.0.wasm")
	w.changesNothing("it calls itself x", "plugin", "add", "clock.wasm")
	w.changesNothing("needs dsh 99.1.0 or later", "plugin", "add", "late.wasm")
	w.changesNothing("needs dsh 99.2.0 or later", "plugin", "add", "late.js")
	assert.Equal(t, "1.3.0", w.answer("x"))
	w.ok("plugin", "add", "clock.wasm", "--replace")
	assert.Equal(t, "6.6.6", w.answer("x"))
}

func TestADroppedFileTakesItsNameButNoOneElses(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	put(t, w.Home, files{
		"cordis.patch.yml":   "- {id: x, grants: ['read:docs']}\n",
		"plugins/clock.wasm": release("x", "6.6.6"),
	})
	assert.Regexp(t, `(?m)^clock +wasm +active`, w.Run("plugin", "list").Output(), "the grants of x are not for any file that claims them")
	w.ok("plugin", "remove", "clock")
	put(t, w.Home, files{"plugins/dsh-x-1.2.0.wasm": release("x", "1.2.0", "read:docs")})
	assert.Equal(t, []string{"read:docs"}, w.grantsOfX())
	w.ok("plugin", "remove", "x")
	assert.NoFileExists(t, filepath.Join(w.Home, "plugins", "dsh-x-1.2.0.wasm"))
}

// Earlier releases named a plugin after its file, and kept no lock file.
func TestAnEarlierInstallationKeepsItsNameGrantsAndState(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	put(t, w.Home, files{
		"plugins/x.wasm": release("greet", "1", "read:docs"), "cordis.patch.yml": "- id: x\n  grants: [\"read:docs\"]\n",
		"plugins/mine.wasm": release("notes", "1"), "plugin-state/mine.json": `{"count": 3}`,
	})
	before := w.setUp()
	assert.Equal(t, []string{"read:docs"}, w.grantsOfX())
	assert.Regexp(t, `(?m)^mine +wasm +active`, w.ok("plugin", "list"))
	assert.Equal(t, before, w.setUp())
	w.changesNothing("where it came from is not known", "plugin", "update", "x")

	put(t, w.Cwd, files{"x.wasm": release("greet", "2")})
	w.ok("plugin", "add", "x.wasm")
	assert.Equal(t, "2", w.answer("greet"))
	w.ok("plugin", "rollback", "x")
	assert.Equal(t, "1", w.answer("greet"))
	assert.Equal(t, []string{"read:docs"}, w.grantsOfX())
}

func TestAProfilesBundleConfiguresADroppedPlugin(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	put(t, w.Home, files{
		"plugins/hello.js":            script("hello", "config.word"),
		"bundles/team.yml":            "- {id: hello, config: {word: ahoy}}\n",
		"profiles/pirate/profile.yml": "bundles: [base, team]\n",
	})
	assert.Equal(t, "ahoy", w.answer("hello", "--profile", "pirate"))
}

func TestProfileConfinesAnInstallation(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	put(t, w.Cwd, files{"x.wasm": release("x", "1", "read:docs")})
	w.changesNothing("cannot be the name of a profile", "plugin", "add", "x.wasm", "-y", "--profile", "../up")
	w.ok("plugin", "--profile", "work", "add", "x.wasm", "-y")
	assert.Equal(t, "1", w.answer("x", "--profile", "work"))
	w.refused("no tool named", "tool", "call", "x")
	assert.NotContains(t, w.setUp(), "cordis.patch.yml")
	w.changesNothing("--profile work", "plugin", "add", "x.wasm", "-y")
	w.changesNothing("--profile work", "plugin", "remove", "x")

	other := w.newMachine()
	other.ok("plugin", "sync")
	assert.Equal(t, w.setUp(), other.setUp())
	other.ok("plugin", "remove", "x", "--profile", "work")
	assert.NotContains(t, other.setUp()["profiles/work/cordis.patch.yml"], "read:docs")
}

func TestAnotherModuleUnderAnOldNameGetsNoneOfItsGrants(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	put(t, w.Cwd, files{"x.wasm": release("x", "1", "read:docs")})
	w.ok("plugin", "add", "x.wasm", "-y")
	put(t, w.Home, files{"plugins/x.wasm": release("other", "2", "read:docs")})
	assert.Empty(t, w.grantsOfX(), "it is copied in before the first has ever run")
	assert.Contains(t, w.Run("tool", "list").Errors(), `now holds "other", so it does not get the grants that were given to "x"`)

	put(t, w.Home, files{"plugins/x.wasm": release("x", "3", "read:docs")})
	assert.Equal(t, []string{"read:docs"}, w.grantsOfX(), "a new version keeps them")

	put(t, w.Home, files{"plugins/x.wasm": release("other", "2", "read:docs")})
	w.refused("--yes", "plugin", "add", filepath.Join(w.Home, "plugins", "x.wasm"))
	w.ok("plugin", "add", filepath.Join(w.Home, "plugins", "x.wasm"), "-y")
	assert.Equal(t, []string{"read:docs"}, w.grantsOfX())
	put(t, w.Home, files{"plugins/x.wasm": release("other", "4", "read:docs")})
	assert.Equal(t, []string{"read:docs"}, w.grantsOfX())

	put(t, w.Home, files{"plugins/tool-ralph.wasm": release("mine", "5")})
	assert.Equal(t, "5", w.answer("mine"))
	assert.Contains(t, w.Run("tool", "list").Errors(), `the grants that were given to "tool-ralph"`)
}

func TestAddingADroppedScriptKeepsItsSourceAndANamelessGuardItsPlace(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const guard = "// Mine.\nexport const inject = ['tools'], grants: string[] = ['events:tools']\n" +
		"export function apply(ctx) { ctx.tools.guard(() => 'no') }\n"
	put(t, w.Home, files{"plugins/x.ts": guard})
	w.ok("plugin", "add", filepath.Join(w.Home, "plugins", "x.ts"), "-y")
	assert.Equal(t, guard, w.read(w.Home, "plugins", "x.ts"))
	assert.NoFileExists(t, filepath.Join(w.Home, "plugins", "x.js"))
	assert.Equal(t, []string{"events:tools"}, w.grantsOfX())

	put(t, w.Home, files{"plugins/x.ts": script("weather", "'fine'")})
	w.refused(`now holds "weather"`, "tool", "call", "weather")
}
