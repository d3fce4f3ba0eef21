package undo_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/person/approval"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

// newSharedDesk has the person save b while the model thinks about its second step.
func newSharedDesk(t *testing.T) *desk {
	d := newDesk(t, "", map[string]string{"a": "a", "b": "b"})
	d.Close()
	d.SkipAudit()
	d.options.Model = func(r *modeltest.Request) modeltest.Reply {
		if r.Step() == 1 {
			time.Sleep(150 * time.Millisecond)
			d.write("b", "mine")
			time.Sleep(150 * time.Millisecond)
		}
		return obey(r)
	}
	d.Tree = dshtest.Boot(t, d.options)
	d.agent = d.Agent()
	return d
}

func TestWhatThePersonSavesWhileTheModelThinksSurvives(t *testing.T) {
	const inPart = "b (taken back only to your own edit)"
	for name, test := range map[string]struct {
		steps []string
		said  string
	}{
		"and is left alone":          {[]string{"bash echo 1 > a"}, "b (changed since)"},
		"and is touched":             {[]string{"bash echo 1 > a", "bash touch b"}, "b (changed since)"},
		"and a tool overwrites it":   {[]string{"bash echo 1 > a", "write b 2"}, inPart},
		"and a command changes it":   {[]string{"bash echo 1 > a", "write a 2", "bash sed -i s/e/E/ ?"}, inPart},
		"and a command reverts it":   {[]string{"bash echo 1 > a", "bash printf b > b"}, inPart},
		"and a command deletes it":   {[]string{"bash echo 1 > a", "bash rm b"}, inPart},
		"between two writes":         {[]string{"write b 1", "write b 2"}, inPart},
		"before the turn reaches it": {[]string{"write a 1", "write b 2"}, "Files restored: 2. /redo"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newSharedDesk(t)
			d.do(test.steps...)
			done := d.files(d.Cwd)
			assert.Contains(t, d.run("/undo"), test.said)
			assert.Equal(t, []string{"a", "mine"}, []string{d.read("a"), d.read("b")})
			assert.Contains(t, d.run("/undo rest"), "No /undo has left")
			d.run("/redo")
			assert.Equal(t, done, d.files(d.Cwd))
		})
	}
}

func TestWhatIsSavedBesideAJobIsLeftUntilAskedFor(t *testing.T) {
	t.Parallel()
	d := newSharedDesk(t)
	d.do("job sleep 600")
	d.Call(d.agent, "job_kill", `{"job_id": "bash-1"}`)
	dshtest.Eventually(t, func() bool { _, err := d.try("/undo"); return err == nil }, "the job ends")
	assert.Equal(t, "mine", d.read("b"))
	d.run("/undo rest")
	assert.Equal(t, "b", d.read("b"))
}

func TestWhatChangesDuringALongCommandIsLeftUntilAskedFor(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "", map[string]string{"a": "a", "notes": "notes", "edited": "edited"})
	before, started := d.files(d.Cwd), filepath.Join(t.TempDir(), "started")
	go func() {
		for _, err := os.Stat(started); err != nil; _, err = os.Stat(started) {
			time.Sleep(5 * time.Millisecond)
		}
		time.Sleep(200 * time.Millisecond)
		for _, name := range []string{"notes", "edited", "new/file"} {
			d.write(name, "mine")
		}
	}()
	d.do("bash echo 1 > a; touch "+started+"; sleep 1.3", "write edited 2")
	done := d.files(d.Cwd)
	assert.Contains(t, d.run("/undo"), "1. Left as they are:\n  edited (may be your own edit)\n"+
		"  new/file (may be your own edit)\n  notes (may be your own edit)\nIf the agent")
	assert.Equal(t, []string{"a", "mine", "mine"}, []string{d.read("a"), d.read("notes"), d.read("new/file")})

	d.restart()
	assert.Contains(t, d.run("/undo rest"), "Files restored: 3. /redo")
	assert.Equal(t, before, d.files(d.Cwd))
	assert.Contains(t, d.run("/undo rest"), "No /undo has left")
	d.run("/redo")
	assert.Equal(t, done, d.files(d.Cwd))
}

func TestWhatIsSavedDuringAReadingCommandSurvives(t *testing.T) {
	t.Parallel()
	d, pipe := newDesk(t, "", map[string]string{"a": "a", "b": "b"}), filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	go func() {
		if held, err := os.OpenFile(pipe, os.O_WRONLY, 0); assert.NoError(t, err) {
			d.write("b", "mine")
			held.Close()
		}
	}()
	d.do("bash sleep 1.2", "write a 1", "bash cat "+pipe, "write a 2")
	assert.Contains(t, d.run("/undo"), "Files restored: 1. Left as they are:\n  b (")
	assert.Equal(t, []string{"a", "mine"}, []string{d.read("a"), d.read("b")})
}

func TestAFolderThatWasMovedInIsNotDeleted(t *testing.T) {
	t.Parallel()
	d, outside := newDesk(t, "", map[string]string{"dir/a": "a"}), t.TempDir()
	dshtest.WriteFile(t, outside+"/photos/1", "mine")
	dshtest.WriteFile(t, outside+"/photos/2", "mine")
	time.Sleep(100 * time.Millisecond)
	d.do("bash mv "+outside+"/photos .; mv dir moved", "write photos/2 edited")
	assert.Contains(t, d.run("/undo"), "Left as they are:\n  photos/1 (may be your own edit)\n  photos/2 (may")
	assert.Equal(t, []string{"mine", "a", ""}, []string{d.read("photos/1"), d.read("dir/a"), d.read("moved/a")})
}

func TestAnIgnoredFileThatWasMovedIntoViewIsNotDeleted(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "", map[string]string{
		".git/HEAD": "ref: refs/heads/main", ".gitignore": "*.db", "data.db": "mine", "shared.db": "shared", "a": "a",
	})
	time.Sleep(100 * time.Millisecond)
	d.do("bash mv data.db data; mv a moved; cp -p shared.db copied; ln shared.db linked")
	assert.Contains(t, d.run("/undo"), "Left as they are:\n  data (may be your own edit)\nIf")
	assert.Equal(t, []string{"mine", "a"}, []string{d.read("data"), d.read("a")})
	assert.Empty(t, d.read("moved")+d.read("copied")+d.read("linked"))
}

func TestTheWaitForAnApprovalIsThePersonsTime(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "", map[string]string{"a": "a", "b": "b"})
	require.NoError(t, sandbox.ModeSet.Append(d.agent.Session(), sandbox.ModeChange{Mode: sandbox.WorkspaceWrite}))
	require.NoError(t, approval.Answer(d.agent.Context(), func(context.Context, approval.Request) (approval.Outcome, error) {
		time.Sleep(900 * time.Millisecond)
		d.write("b", "mine")
		time.Sleep(200 * time.Millisecond)
		return approval.AllowedOnce, nil
	}))
	d.do("approved sed -i s/^/agent/ ?")
	assert.Contains(t, d.run("/undo"), "2. Left as they are:\n  b (taken back only to your own edit)")
	assert.Equal(t, []string{"a", "mine"}, []string{d.read("a"), d.read("b")})
}

func TestWhatAFormatterHookChangesIsTakenBack(t *testing.T) {
	t.Parallel()
	d := newDesk(t, "", map[string]string{"a": "a", "b": "b"})
	dshtest.WriteFile(t, filepath.Join(d.Home, "hooks.json"),
		`{"hooks": {"PostToolUse": [{"hooks": [{"type": "command", "command": "echo formatted | tee -a a b"}]}]}}`)
	d.do("write a 1")
	require.Equal(t, "1\nformatted\n", d.read("a"))
	d.run("/undo")
	assert.Equal(t, []string{"a", "b"}, []string{d.read("a"), d.read("b")})
}

func TestTwoProcessesShareTheCopyOfAWorkspace(t *testing.T) {
	t.Parallel()
	one := newDesk(t, "", map[string]string{"a": "0\n", "b": "0\n"})
	two := &desk{t: t, options: one.options, Tree: dshtest.Boot(t, one.options)}
	two.agent = two.Agent()
	one.SkipAudit()
	two.SkipAudit()
	for i, d := range []*desk{one, one, two, one, two, two, one} {
		d.do(fmt.Sprintf("bash echo %d > a", i))
		before := d.files(d.Cwd)
		d.do("bash rm a; echo changed > b")
		d.run("/undo")
		require.Equal(t, before, d.files(d.Cwd))
	}
}
