package plugincli_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestUpdateAsksOnlyAboutNewGrantsAndRollbackUndoesIt(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	publish := func(version string, wants ...string) { put(t, w.Cwd, files{"x.wasm": release("x", version, wants...)}) }
	publish("1", "read:docs", "read:old", "goals")
	w.ok("plugin", "add", "x.wasm", "--grant", "read:docs", "--grant", "read:old", "--grant", "read:mine")
	w.changesNothing("no earlier version", "plugin", "rollback", "x")
	assert.Contains(t, w.ok("plugin", "update"), "x 1 is up to date")

	publish("2", "read:docs", "goals")
	w.ok("plugin", "update")
	assert.Equal(t, []string{"read:docs", "read:mine"}, w.grantsOfX(), "what was refused stays so, and what it no longer asks for goes")

	publish("3", "read:docs", "goals", "write:.")
	w.changesNothing("x asks for write:., and", "plugin", "update", "x")
	w.ok("plugin", "update", "x", "--yes")
	assert.Equal(t, "3", w.answer("x"))
	assert.Equal(t, []string{"read:docs", "read:mine", "write:."}, w.grantsOfX())

	put(t, w.Home, files{"cordis.patch.yml": "- {id: x, grants: ['read:mine', 'write:.']}\n"})
	require.NoError(t, os.Remove(filepath.Join(w.Cwd, "x.wasm")))
	w.ok("plugin", "rollback", "x")
	assert.Equal(t, "2", w.answer("x"))
	assert.Equal(t, []string{"read:mine"}, w.grantsOfX(), "a revoked grant does not come back")
	assert.Regexp(t, `x +2 +all +as locked`, w.ok("plugin", "list", "--installed"))
}

func TestSyncAsksAboutAnotherPersonsLockFile(t *testing.T) {
	t.Parallel()
	w, other := newWorld(t), newWorld(t)
	put(t, w.Cwd, files{"x.wasm": release("x", "1", "read:docs", "goals")})
	w.ok("plugin", "add", "x.wasm", "--grant", "read:docs")
	lock := filepath.Join(w.Home, "plugins.lock")
	other.changesNothing("x asks for read:docs, and", "plugin", "sync", lock)
	other.ok("plugin", "sync", lock, "--yes")
	assert.Equal(t, []string{"read:docs"}, other.grantsOfX())

	put(t, other.Home, files{"plugins/x.wasm": release("x", "changed by hand")})
	other.ok("plugin", "sync")
	assert.Equal(t, "1", other.answer("x"))

	put(t, w.Cwd, files{"x.wasm": release("x", "2"), "broken.lock": "{"})
	w.newMachine().changesNothing("changed since it was locked", "plugin", "sync")
	w.changesNothing("broken.lock is not a lock file", "plugin", "sync", "broken.lock")
}

func TestPackMakesAnArchiveThatInstalls(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	put(t, w.Cwd, files{
		"built.wasm":      release("x", "1.2.0"),
		"hi/package.json": `{"name": "@team/hi", "version": "0.1.0", "main": "index.ts", "files": ["index.ts"]}`,
		"hi/index.ts":     "import { word } from './word'\n" + script("hi", "word"),
		"hi/word.ts":      "export const word: string = 'hello'",
		"hi/.env":         "KEY=secret",
	})
	w.refused("would not install", "plugin", "pack", "hi")
	put(t, w.Cwd, files{"hi/package.json": `{"name": "@team/hi", "version": "0.1.0", "main": "index.ts"}`})
	assert.NotContains(t, w.ok("plugin", "pack", "hi"), ".env")
	w.ok("plugin", "add", "team-hi-0.1.0.tgz")
	assert.Equal(t, "hello", w.answer("hi"))

	w.ok("plugin", "pack", "built.wasm")
	w.ok("plugin", "add", "x-1.2.0.tgz")
	assert.Equal(t, "1.2.0", w.answer("x"))
}
