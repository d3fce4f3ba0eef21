package main

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
)

func TestAWaitForTheStoreIsReportedAndEnds(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	sessionOutput(t, w.Headless("--session-id", "first", "hello"))
	db, err := sql.Open("sqlite3", filepath.Join(w.Home, "session-store", "sessions.db")+"?_txlock=immediate")
	require.NoError(t, err)
	defer db.Close()
	holder, err := db.Begin()
	require.NoError(t, err)
	waiting := func(id string) *dshtest.Process {
		p := w.Start("--profile", "headless", "--session-id", id, "hello")
		warned := func() bool { return strings.Contains(p.Errors(), "waiting up to 1m0s for the session store") }
		dshtest.Eventually(t, warned, "a warning")
		return p
	}

	patient, interrupted := waiting("patient"), waiting("interrupted")
	if runtime.GOOS == "linux" {
		assert.Contains(t, patient.Errors(), fmt.Sprint("locked by process ", os.Getpid()))
	}
	require.NoError(t, interrupted.Process.Signal(os.Interrupt))
	assert.Equal(t, 130, interrupted.Exit())

	patch := filepath.Join(t.TempDir(), "hasty.yml")
	dshtest.WriteFile(t, patch, "- {id: session-persistence-sqlite, merge: {busyTimeoutMs: 50}}")
	hasty := w.Headless("--patch", patch, "--session-id", "first", "again")
	assertSessionRefused(t, hasty, "SESSION_STORE_BUSY", "is locked by")
	assert.Contains(t, sessionOutput(t, w.Run("session", "list")), "first", "reading goes on")

	require.NoError(t, holder.Rollback())
	assert.Equal(t, "done\n", sessionOutput(t, patient))
	assert.Equal(t, "2 ok, 0 faulty\n", sessionOutput(t, w.Run("session", "verify")))
}

func TestDeletingACommandLineRunLeavesNothing(t *testing.T) {
	for store, patch := range storePatches() {
		t.Run(store, func(t *testing.T) {
			w := dshtest.NewWorld(t, nil)
			w.SkipAudit()
			dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), patch)
			dshtest.WriteFile(t, filepath.Join(w.Cwd, "two.js"), `await agent("one"); return await agent("two")`)
			run := w.Run("workflow", "run", "two.js")
			sessionOutput(t, run)
			id := regexp.MustCompile(`run (\S+) of`).FindStringSubmatch(run.Errors())[1]
			dshtest.WriteFile(t, filepath.Join(w.Cwd, "two.js"), `await agent("three"); return await agent("four")`)
			sessionOutput(t, w.Run("workflow", "resume", id))
			assert.Empty(t, sessionOutput(t, w.Run("session", "prune")), "its children are no orphans")
			require.GreaterOrEqual(t, strings.Count(sessionOutput(t, w.Run("session", "list", "--all")), "\n"), 3)
			sessionOutput(t, w.Run("session", "delete", id))
			assert.Empty(t, sessionOutput(t, w.Run("session", "list", "--all")))
		})
	}
}
