package main

import (
	"crypto/rand"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

func sessionOutput(t *testing.T, p *dshtest.Process) string {
	t.Helper()
	require.Zero(t, p.Exit(), p.Errors())
	return p.Output()
}

func assertSessionRefused(t *testing.T, p *dshtest.Process, wants ...string) {
	t.Helper()
	assert.Equal(t, 1, p.Exit())
	for _, want := range wants {
		assert.Contains(t, p.Errors(), want)
	}
}

func countReplies(r *modeltest.Request) modeltest.Reply {
	return modeltest.Reply{Text: fmt.Sprint(r.Step() + 1), Reasoning: "counting"}
}

// storePatches returns the patch that selects each store.
func storePatches() map[string]string {
	return map[string]string{
		"sqlite": "",
		"jsonl":  "- {id: session-persistence-sqlite, disabled: true}\n- {id: session-persistence-jsonl, disabled: false}",
	}
}

// The first release wrote this home. Never regenerate it: add another beside it.
func TestSessionsOfTheFirstReleaseCarryOn(t *testing.T) {
	var exports []string
	for store, patch := range storePatches() {
		t.Run(store, func(t *testing.T) {
			var sent atomic.Bool
			w := dshtest.NewWorld(t, func(*modeltest.Request) modeltest.Reply {
				if !sent.Swap(true) {
					return modeltest.Use("send_message", map[string]string{"subagent_id": "a59e4f70-cc87-410c-9ef5-93dc87e7ff23", "message": "again"})
				}
				return modeltest.Say("ok")
			})
			w.SkipAudit() // most of the logged requests went to another server
			require.NoError(t, os.CopyFS(w.Home, os.DirFS("../../ctxsvc/core/session/testdata/real-run-v1")))
			require.NoError(t, os.Chmod(sessionDatabase(w), 0o600))
			dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), patch)
			exports = append(exports, sessionOutput(t, w.Run("session", "export", "fixture")))
			assert.Contains(t, sessionOutput(t, w.Run("session", "search", "数据库")), "fixture")
			assert.Contains(t, sessionOutput(t, w.Run("workflow", "show", "edc2347a")), "The notes say alpha.")
			assert.Contains(t, sessionOutput(t, w.Headless("--session-id", "fixture", "/permission")), "sandbox read-only")
			assert.Regexp(t, `(?s)Keep the notes tidy.*round-limit.*2/2.*2123/900000.*test -f notes.txt`, sessionOutput(t, w.Headless("--session-id", "fixture", "/goal")))

			sessionOutput(t, w.Headless("--session-id", "fixture", "ask the reader again"))
			requests := w.Model.Requests()
			assert.True(t, requests[0].Mentions("The notes were read by a subagent") && !requests[0].Mentions("修复数据库"), "it is still compacted")
			assert.True(t, slices.ContainsFunc(requests, func(r *modeltest.Request) bool {
				return r.SessionID() != "fixture" && r.Mentions("Child: read notes.txt") && r.Step() == 2
			}), "the subagent carries on: %s", requests[len(requests)-1].LastResult())
			assert.Equal(t, "4 ok, 0 faulty\n", sessionOutput(t, w.Run("session", "verify")))
			sessionOutput(t, w.Run("session", "delete", "fixture"))
			assert.Empty(t, sessionOutput(t, w.Run("session", "list", "--all")))
		})
	}
	assert.Len(t, slices.Compact(exports), 1, "both stores hold the same log")
}

func TestImportedSessionBringsOnlyItsHistory(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Mentions("write it") && r.LastResult() == "" {
			return modeltest.Use("write", map[string]string{"file_path": "effect", "content": "x"})
		}
		return modeltest.Reply{Text: "ok", Hang: !r.Mentions("write it")}
	})
	w.SkipAudit() // a copy repeats the requests of its source
	sessionOutput(t, w.Headless("--session-id", "theirs", "/permission danger-full-access"))
	killed := w.Start("--profile", "headless", "--session-id", "theirs", "/goal --budget 5000000 --verify 'touch checked' tidy up")
	dshtest.Eventually(t, func() bool { return len(w.Model.Requests()) == 1 }, "the goal is armed")
	require.NoError(t, killed.Process.Kill())
	killed.Exit()
	queued := agent.Splice{Target: agent.NextTurn, Inserted: []*llm.Message{dshtest.Human("a queued order")}}
	e := session.Event{Type: string(agent.Spliced), Seq: len(storedLog(t, w, "theirs")), Data: jsonx.Must(queued)}
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "log.jsonl"), sessionOutput(t, w.Run("session", "export", "theirs"))+string(jsonx.Must(e)))

	sessionOutput(t, w.Run("session", "import", "log.jsonl", "--id", "mine"))
	status := sessionOutput(t, w.Headless("--session-id", "mine", "/goal"))
	assert.Regexp(t, `(?s)tidy up.*disarmed.*/5000000`, status)
	assert.NotContains(t, status, "touch checked")
	sessionOutput(t, w.Headless("--session-id", "mine", "write it"))
	assert.NoFileExists(t, filepath.Join(w.Cwd, "effect"))
	require.Len(t, w.Model.Requests(), 3)
	assert.False(t, w.Model.Requests()[2].Mentions("a queued order"))
	assert.Contains(t, sessionOutput(t, w.Headless("--session-id", "mine", "/permission workspace-write")), "sandbox workspace-write")
}

func TestSessionIsCarriedOn(t *testing.T) {
	for store, patch := range storePatches() {
		t.Run(store, func(t *testing.T) {
			w := dshtest.NewWorld(t, countReplies)
			dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), patch)
			assertSessionRefused(t, w.Headless("--continue", "hello"), "none to continue")
			assert.Equal(t, "1\n", sessionOutput(t, w.Headless("--session-id", "mine", "修复 the parser")))
			assert.Equal(t, "2\n", sessionOutput(t, w.Headless("--session-id", "mine", "again")))

			sessionOutput(t, w.Run("tool", "call", "todo_write", `{"todos": []}`))
			elsewhere := w.Command("--profile", "headless", "another directory")
			elsewhere.Dir = t.TempDir()
			assert.Equal(t, "1\n", sessionOutput(t, w.Launch(elsewhere)))
			assert.Equal(t, "3\n", sessionOutput(t, w.Headless("--continue", "once more")))

			requests := w.Model.Requests()
			assert.Equal(t, requests[0].Messages, requests[3].Messages[:len(requests[0].Messages)], "resuming keeps the cache warm")
			assert.Equal(t, string(requests[3].Body)+"\n", sessionOutput(t, w.Run("session", "request", "mine", "3")))
			assert.Contains(t, sessionOutput(t, w.Run("session", "list")), "修复 the parser")
			assert.Contains(t, sessionOutput(t, w.Run("session", "search", "修复")), "mine")
		})
	}
}

func TestSessionEventsAreStreamedAsJSON(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	var printed []session.Event
	for line := range strings.Lines(sessionOutput(t, w.Headless("--json", "--session-id", "s", "hello"))) {
		e, err := jsonx.Decode[session.Event]([]byte(line))
		require.NoError(t, err, line)
		printed = append(printed, e)
	}
	require.True(t, slices.ContainsFunc(printed, session.TurnStart.Is))
	assert.Equal(t, storedLog(t, w, "s")[printed[0].Seq:], printed)
}

func TestSessionsOfEightProcessesShareAHome(t *testing.T) {
	const processes, steps = 8, 15
	var arrived atomic.Int64
	all := make(chan struct{})
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if arrived.Add(1) == processes {
			close(all)
		}
		select {
		case <-all:
		case <-r.Context.Done():
		}
		if r.Step() == steps {
			return modeltest.Say("done")
		}
		return modeltest.Use("write", map[string]string{"file_path": fmt.Sprint(r.SessionID(), "-", r.Step()), "content": "x"})
	})
	var running []*dshtest.Process
	for n := range processes {
		running = append(running, w.Start("--profile", "headless", "--session-id", fmt.Sprint("s", n), "work"))
	}
	for _, p := range running {
		assert.Equal(t, "done\n", sessionOutput(t, p))
	}
	assert.Len(t, w.Model.Requests(), processes*(steps+1)) // the audit finds each in its log
	assert.Equal(t, "8 ok, 0 faulty\n", sessionOutput(t, w.Run("session", "verify")))
}

func TestSessionRefusesASecondWriterUntilTheFirstDies(t *testing.T) {
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		return modeltest.Reply{Text: "ok", Hang: !r.Mentions("third")}
	})
	first := w.Start("--profile", "headless", "--session-id", "s", "first")
	dshtest.Eventually(t, func() bool { return len(w.Model.Requests()) == 1 }, "the first writer is at work")
	assertSessionRefused(t, w.Headless("--session-id", "s", "second"), "SESSION_LOCKED", "session s is in use")
	assertSessionRefused(t, w.Run("session", "delete", "s"), "in use")
	assert.Contains(t, sessionOutput(t, w.Run("session", "show", "s")), "first")
	require.NoError(t, first.Process.Kill())
	first.Exit()
	assert.Equal(t, "ok\n", sessionOutput(t, w.Headless("--continue", "third")))
	assert.False(t, w.Model.Requests()[1].Mentions("second"))
}

func TestSessionOnAFullDiskStopsBeforeTheNextSideEffect(t *testing.T) {
	large := modeltest.Use("write", map[string]string{"file_path": "effect", "content": "x"})
	var noise strings.Builder
	for noise.Len() < 1<<20 {
		noise.WriteString(rand.Text())
	}
	large.Text = noise.String()
	w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if r.Mentions("second") && !r.Mentions("third") {
			return large
		}
		return modeltest.Say("ok")
	})
	sessionOutput(t, w.Headless("--session-id", "s", "first"))
	before := storedLog(t, w, "s")

	// A limit on the size of files fails writes as a full disk does, and needs no mount.
	limited := exec.Command("sh", "-c", `ulimit -f 800; exec "$0" --profile headless --session-id s second`, dshtest.Binary(t))
	limited.Dir, limited.Env = w.Cwd, w.Env
	refused := w.Launch(limited)
	assertSessionRefused(t, refused, "cannot store session s")
	assert.NotContains(t, refused.Errors(), " failed: cannot store", "the teardown does not repeat it")
	assert.NoFileExists(t, filepath.Join(w.Cwd, "effect"))
	assert.Len(t, w.Model.Requests(), 2)
	assert.Equal(t, before, storedLog(t, w, "s")[:len(before)])
	assert.Equal(t, "ok\n", sessionOutput(t, w.Headless("--session-id", "s", "third")))
}

func alterSessionDatabase(t *testing.T, w *dshtest.World, statement string) {
	db, err := sql.Open("sqlite3", sessionDatabase(w))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(statement)
	require.NoError(t, err)
}

func TestSessionDamageIsNamedContainedAndForkedAround(t *testing.T) {
	w := dshtest.NewWorld(t, countReplies)
	w.SkipAudit()
	for _, id := range []string{"well", "hurt", "hurt"} {
		sessionOutput(t, w.Headless("--session-id", id, "count"))
	}
	alterSessionDatabase(t, w, `UPDATE runs SET data = data || 'x' WHERE id = (SELECT max(id) FROM runs);
		UPDATE payloads SET data = data || 'x' WHERE id = 1`)
	assertSessionRefused(t, w.Headless("--session-id", "hurt", "count"), "SESSION_CORRUPT", "session hurt is damaged at event")
	verify := w.Run("session", "verify")
	assertSessionRefused(t, verify, "hurt")
	assert.Contains(t, verify.Output(), "1 ok, 1 faulty")
	assert.Equal(t, "2\n", sessionOutput(t, w.Headless("--session-id", "well", "count")))
	sessionOutput(t, w.Run("session", "fork", "hurt", "--id", "mended"))
	assert.Equal(t, "2\n", sessionOutput(t, w.Headless("--session-id", "mended", "count")))
}

func TestSessionFromANewerVersionIsRefusedAsSuch(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	w.SkipAudit()
	sessionOutput(t, w.Headless("--session-id", "s", "hello"))
	path := filepath.Join(w.Cwd, "newer.jsonl")
	dshtest.WriteFile(t, path, strings.Replace(sessionOutput(t, w.Run("session", "export", "s")), `"version":0`, `"version":1`, 1))
	assertSessionRefused(t, w.Run("session", "import", path), "from a newer dsh")
	alterSessionDatabase(t, w, `PRAGMA user_version = 99`)
	assertSessionRefused(t, w.Headless("--session-id", "s", "hello"), "SESSION_FORMAT_UNSUPPORTED", "upgrade dsh")
}

func TestSessionKeepsGoalInstructionsAndSkillsThroughCompaction(t *testing.T) {
	work := modeltest.Use("todo_write", `{"todos": []}`)
	full := work
	full.PromptTokens = 900_000
	overflow := modeltest.Reply{Status: 400, Text: "This model's maximum context length is 1000000 tokens."}
	for cause, replies := range map[string][]modeltest.Reply{"pressure": {work, full}, "overflow": {work, overflow}} {
		t.Run(cause, func(t *testing.T) {
			var steps atomic.Int64
			w := dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
				if dshtest.IsSummary(r) {
					return modeltest.Say("a summary that forgets everything")
				} else if step := int(steps.Add(1)); step <= len(replies) {
					return replies[step-1]
				}
				return modeltest.Reply{Hang: true}
			})
			dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), "- {id: compaction-basic, config: {retainTokens: 0, compactionRetries: 0}}")
			dshtest.WriteFile(t, filepath.Join(w.Cwd, "AGENTS.md"), "Indent with tabs.")
			dshtest.WriteFile(t, filepath.Join(w.Home, "skills", "release", "SKILL.md"), "---\nname: release\ndescription: Cuts a release\n---\nTag it.")
			w.Start("--profile", "headless", "/goal reach 97% coverage")
			dshtest.Eventually(t, func() bool { return len(w.Model.Requests()) == 4 }, "the step after the summary")
			for _, kept := range []string{"forgets everything", "reach 97% coverage", "Indent with tabs.", "Cuts a release"} {
				assert.True(t, w.Model.Requests()[3].Mentions(kept), kept)
			}
			assert.Contains(t, sessionOutput(t, w.Run("session", "list")), "reach 97% coverage")
		})
	}
}
