package remote_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/imagetool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/observe"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/search"
	"github.com/dsh-go/dsh/ctxsvc/workspace/instructions"
	"github.com/dsh-go/dsh/ctxsvc/workspace/lsp"
	"github.com/dsh-go/dsh/ctxsvc/workspace/remote"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/caches"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/guard"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxlocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/sandboxpolicy"
	bashshell "github.com/dsh-go/dsh/ctxsvc/workspace/shell/bash"
	"github.com/dsh-go/dsh/ctxsvc/workspace/shell/shelltest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills/skillslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills/skillstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/snapshot/undo"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill/spilllocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess/subprocesslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/terminal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree"
	"github.com/dsh-go/dsh/ctxsvc/workspace/worktree/worktreelocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world/worldtest"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestMain(m *testing.M) {
	subprocesslocal.ServeIfHelper()
	guard.ServeIfHelper()
	remote.ServeIfFarEnd("test", onEveryMachine)
	os.Exit(m.Run())
}

func fileServices() []plugin.Definition {
	return []plugin.Definition{
		fslocal.Plugin(), fstool.Plugin(), search.Plugin(), spilllocal.Plugin(), undo.Plugin(),
		worktreelocal.Plugin(), lsp.Plugin(),
	}
}

func onEveryMachine() []plugin.Definition {
	return append(fileServices(),
		subprocesslocal.Plugin(), sandboxlocal.Plugin(), sandboxpolicy.Plugin(), bashshell.SandboxPlugin(), caches.Plugin())
}

// box is a tree with a host whose transport is a command on this machine.
type box struct {
	*dshtest.Tree
	home, dir string
}

// boot runs the lines of a script before the far end's shell. That shell's id goes to the file pid.
func boot(t testing.TB, model modeltest.Script, lines string, timeoutMs int, rows ...string) box {
	b := box{home: tempDir(t), dir: tempDir(t)}
	command := []string{"env", "-u", "DSH_HOME", "-u", "XDG_CACHE_HOME", "HOME=" + b.home, "sh", "-c", "echo $$ > ~/pid\n" + lines + "\nexec \"$0\""}
	b.Tree = shelltest.Boot(t, dshtest.Options{
		Model: model,
		Plugins: append(fileServices(), remote.Plugin(onEveryMachine), observe.Plugin(), instructions.Plugin(),
			skills.Plugin(), skillslocal.Plugin(), skillstool.Plugin(), imagetool.Plugin(), terminal.Plugin(), caches.Plugin()),
		Patch: fmt.Sprintf("%s%s\n- {id: remote, config: {timeoutMs: %d, hosts: {box: %s}}}",
			patience, strings.Join(rows, "\n"), timeoutMs, jsonx.Must(command)),
	})
	return b
}

const patientMs = 120_000

func (b box) agent() *agent.Agent {
	return b.Start(agent.Spec{Header: session.Header{Cwd: "box:" + b.dir}})
}

// isolate starts a child in a worktree, as the subagent service does.
func (b box) isolate(t testing.TB, parent *agent.Agent, id string) (*agent.Agent, worktree.Tree) {
	w := world.Of(b.Context, parent)
	tree, err := w.Worktrees.Open(t.Context(), w.Policies.Resolve(parent), worktree.Request{ID: id})
	require.NoError(t, err)
	enter := func(child *agent.Agent) error { return world.Assign(child.Context(), child, w.In(tree.Copy, parent)) }
	return b.Start(agent.Spec{Header: session.Header{Cwd: tree.Dir}, Owner: parent, Setup: enter}), tree
}

func kill(t testing.TB, pidFile string, signal syscall.Signal) {
	pid, err := strconv.Atoi(strings.TrimSpace(read(t, pidFile)))
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, signal))
}

// killWhileHeld waits for a command to open a named pipe, and then for the signal to end all that hold it.
func killWhileHeld(t testing.TB, pipe, pidFile string, signal syscall.Signal) {
	// An open waits for a writer and takes no deadline, so a late one comes from here.
	late := time.AfterFunc(dshtest.Timeout, func() { _ = os.WriteFile(pipe, nil, 0o600) })
	held, err := os.Open(pipe)
	require.NoError(t, err)
	defer held.Close()
	require.True(t, late.Stop(), "the command opens the pipe")
	kill(t, pidFile, signal)
	require.NoError(t, held.SetDeadline(time.Now().Add(dshtest.Timeout)))
	_, err = io.ReadAll(held)
	assert.NoError(t, err, "the process that held the pipe has ended")
}

func TestFiles(t *testing.T) {
	t.Parallel()
	b := boot(t, nil, "echo a login script says hello", patientMs)
	worldtest.CheckFiles(t, func(t *testing.T) world.World { return world.At(b.Context, "box:"+tempDir(t)) })
}

func everyday() []use {
	return []use{
		{"read", object{"file_path": "a.txt"}, "old"},
		{"edit", object{"file_path": "a.txt", "old_string": "old", "new_string": "new"}, "Updated"},
		{"edit", object{"file_path": "a.txt", "old_string": "new", "new_string": "old"}, "Updated"},
		{"write", object{"file_path": "new.txt", "content": "one"}, "file"},
		{"write", object{"file_path": "new.txt", "content": "two"}, "Updated"},
		{"glob", object{"pattern": "*.txt"}, "a.txt"},
		{"grep", object{"pattern": "needle", "context": 2}, "stored at"},
		bash("seq 100000", "full output"),
		{"read_image", object{"file_path": "sub/p.png"}, "3x2"},
		{"bash", object{"command": "sleep 600", "run_in_background": true}, "bash-1"},
		{"job_output", object{"job_id": "bash-1"}, "running"},
		{"read", object{"file_path": "a.tx"}, "Did you mean"},
	}
}

func TestEachToolCallIsOneRoundTrip(t *testing.T) {
	t.Parallel()
	withoutServer := append(everyday(), use{"write", object{"file_path": "new.go", "content": "package m"}, "Created"})
	for _, who := range []string{"a session", "a child in a worktree"} {
		t.Run(who, func(t *testing.T) {
			b := boot(t, follow(withoutServer, ""), "", patientMs, "- {id: lsp, config: {servers: {gopls: {command: absent}}}}")
			furnish(t, b.dir)
			a := b.agent()
			if who != "a session" {
				a, _ = b.isolate(t, a, "work")
			}
			for i, count := range b.countRoundTrips(t, a, withoutServer) {
				assert.EqualValues(t, 1, count, "%v", withoutServer[i])
			}
		})
	}
	t.Run("with a language server", func(t *testing.T) {
		needGopls(t)
		uses := []use{definition(), {"write", object{"file_path": "new.go", "content": "package m\nvar X = Y"}, "undefined: Y"}}
		b := boot(t, follow(uses, ""), "", patientMs)
		furnish(t, b.dir)
		assert.Equal(t, []int64{1, 2}, b.countRoundTrips(t, b.agent(), uses), "an edit's errors take a second")
	})
}

// countRoundTrips counts in a turn, so that the snapshots for /undo are included.
func (b box) countRoundTrips(t *testing.T, a *agent.Agent, uses []use) (counts []int64) {
	count := func() int64 { return remote.RoundTrips(world.Of(b.Context, a)) }
	var began []int64
	require.NoError(t, tools.PreExecute.On(b.Context,
		func(ctx context.Context, _ *tools.Call, next cordis.Next[tools.Decision]) (tools.Decision, error) {
			began = append(began, count())
			return next(ctx)
		}))
	require.NoError(t, tools.Finished.On(b.Context, func(o tools.Outcome) error {
		assert.Contains(t, o.Result.Text, uses[len(counts)].want)
		counts = append(counts, count()-began[len(counts)])
		return nil
	}))
	require.Equal(t, session.Completed, b.Ask(a, "work").Kind)
	require.Len(t, counts, len(uses))
	t.Log("round trips before each call:", began)
	// Between calls the skills are listed, and on a slow machine what was probed may grow stale.
	assert.Less(t, began[len(began)-1]-began[0], int64(4*len(began)))
	return counts
}

func TestErrorsThatComeLate(t *testing.T) {
	t.Parallel()
	needGopls(t)
	b := boot(t, func(r *modeltest.Request) modeltest.Reply {
		switch {
		case r.Step() == 0:
			return modeltest.Use("write", object{"file_path": "new.go", "content": "package m\nvar X = Y"})
		case r.Mentions("earlier changes:\nnew.go:2:9: undefined: Y"):
			return modeltest.Say("heard")
		case r.Step() > 500:
			return modeltest.Reply{Status: 400}
		}
		return modeltest.Use("bash", shelltest.Args("sleep 0.1"))
	}, "", patientMs, "- {id: lsp, config: {editWaitMs: 0}}")
	furnish(t, b.dir)
	assert.Equal(t, session.Completed, b.Ask(b.agent(), "work").Kind)
}

func TestWhatEndsWithAConnection(t *testing.T) {
	t.Parallel()
	b := boot(t, nil, "", patientMs)
	furnish(t, b.dir)
	a := b.agent()
	child, tree := b.isolate(t, a, "first")
	shelltest.Bash(t, b.Tree, child, "echo half > work.txt")
	require.NoError(t, b.Call(a, "terminal_open", "{}").Err)
	shelltest.Bash(t, b.Tree, a, "sleep 600", "run_in_background", true)
	kill(t, b.home+"/pid", syscall.SIGKILL)

	assert.Contains(t, b.Call(a, "job_output", `{"job_id": "bash-1", "wait": true}`).Text, "was lost")
	listed := func() bool { return strings.Contains(b.Call(a, "terminal_list", "{}").Text, "was lost") }
	dshtest.Eventually(t, listed, "the terminal ends")
	_, next := b.isolate(t, a, "second")
	assert.ErrorIs(t, b.Call(child, "write", `{"file_path": "late.txt", "content": "x"}`).Err, remote.Lost)
	assert.NoFileExists(t, next.Dir+"/late.txt")
	w := world.Of(b.Context, a)
	_, err := w.Worktrees.Close(t.Context(), w.Policies.Resolve(a), tree)
	assert.ErrorIs(t, err, remote.Lost)
	assert.Equal(t, "half\n", shelltest.Bash(t, b.Tree, a, "git show $(git branch --list 'dsh/*'):work.txt"))
	isTold := func() bool { return strings.Contains(b.Logs(), "box: the work of the interrupted subagent") }
	dshtest.Eventually(t, isTold, "the far end's warning arrives as a sentence")
}

func TestAMergeOutlastsItsConnection(t *testing.T) {
	t.Parallel()
	b := boot(t, nil, "", patientMs)
	furnish(t, b.dir)
	a := b.agent()
	child, tree := b.isolate(t, a, "task")
	shelltest.Bash(t, b.Tree, child, "echo once >> a.txt")
	w := world.Of(b.Context, a)
	policy := w.Policies.Resolve(a)
	work, err := w.Worktrees.Close(t.Context(), policy, tree)
	require.NoError(t, err)

	// While this lock is held, the merge waits at the far end.
	locks, _ := filepath.Glob(b.home + "/.dsh/worktrees/*/lock")
	require.Len(t, locks, 1)
	lock := flock.New(locks[0])
	require.NoError(t, lock.Lock())
	before, merged := remote.RoundTrips(w), make(chan error)
	go func() {
		_, err := w.Worktrees.Merge(t.Context(), policy, work)
		merged <- err
	}()
	isSent := func() bool { return remote.RoundTrips(w) > before }
	dshtest.Eventually(t, isSent, "the merge is sent")
	kill(t, b.home+"/pid", syscall.SIGKILL)
	require.NoError(t, lock.Close())
	require.NoError(t, <-merged)
	assert.Equal(t, "old\r\nonce\n", read(t, b.dir+"/a.txt"))
}

func TestPrograms(t *testing.T) {
	t.Parallel()
	b := boot(t, nil, "", patientMs)
	programs := world.At(b.Context, "box:"+b.dir).Processes
	spawn := func(t *testing.T, spec subprocess.Spec, script string) subprocess.Process {
		spec.Argv = []string{"sh", "-c", script}
		p, err := programs.Spawn(t.Context(), spec)
		require.NoError(t, err)
		return p
	}
	t.Run("streams", func(t *testing.T) {
		var stdout, stderr strings.Builder
		input := strings.Repeat("\xff\x00 no text\n", 200_000)
		spec := subprocess.Spec{Stdin: strings.NewReader(input), Stdout: &stdout, Stderr: &stderr}
		exit, err := spawn(t, spec, "cat; echo ~ >&2; exit 4").Wait()
		require.NoError(t, err)
		assert.Equal(t, 4, exit.Code)
		assert.True(t, input == stdout.String())
		assert.Equal(t, b.home+"\n", stderr.String())
	})
	t.Run("pipes", func(t *testing.T) {
		input, output := spawn(t, subprocess.Spec{Pipes: true}, "cat; echo end").Pipes()
		require.NoError(t, output.SetDeadline(time.Now()))
		_, err := output.Read(make([]byte, 1))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.NoError(t, output.SetDeadline(time.Time{}))
		fmt.Fprintln(input, "start")
		input.Close()
		all, err := io.ReadAll(output)
		require.NoError(t, err)
		assert.Equal(t, "start\nend\n", string(all))
	})
	t.Run("a terminal", func(t *testing.T) {
		p := spawn(t, subprocess.Spec{Terminal: &subprocess.Size{Rows: 5, Columns: 9}}, "read x; stty size; exec sleep 600")
		keyboard, screen := p.Pipes()
		require.NoError(t, p.Resize(subprocess.Size{Rows: 7, Columns: 30}))
		fmt.Fprintln(keyboard)
		lines := bufio.NewScanner(screen)
		for lines.Scan() && lines.Text() == "" {
			continue
		}
		assert.Equal(t, "7 30", lines.Text())
		require.NoError(t, p.Signal("SIGTERM"))
		exit, err := p.Wait()
		require.NoError(t, err)
		assert.Equal(t, "SIGTERM", exit.Signal)
	})
	t.Run("none", func(t *testing.T) {
		_, err := programs.Spawn(t.Context(), subprocess.Spec{Argv: []string{"no-such-program"}})
		assert.ErrorIs(t, err, subprocess.SpawnFailed)
	})
}

func TestALostConnection(t *testing.T) {
	t.Parallel()
	// A stopped far end is as silent as a network that has gone.
	for signal, timeoutMs := range map[syscall.Signal]int{syscall.SIGKILL: patientMs, syscall.SIGSTOP: 5000} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			b := boot(t, nil, "", timeoutMs)
			a := b.agent()
			require.NoError(t, syscall.Mkfifo(b.dir+"/held", 0o600))
			failed := make(chan error)
			go func() { failed <- b.Call(a, "bash", shelltest.Args("(setsid sleep 600 &) > held; sleep 600")).Err }()
			killWhileHeld(t, b.dir+"/held", b.home+"/pid", signal)
			assert.ErrorIs(t, <-failed, remote.Lost)
			assert.Equal(t, "again\n", shelltest.Bash(t, b.Tree, a, "echo again"))
		})
	}
}

func TestAMachineThatCannotBeWorkedOn(t *testing.T) {
	t.Parallel()
	const otherPlatform = `mkdir ~/bin; ln -s /bin/sh /bin/rm ~/bin; PATH=~/bin
printf '#!/bin/sh\necho Plan9 aarch64' > ~/bin/uname; /bin/chmod +x ~/bin/uname`
	const silent = "exec sleep 600"
	const oldDsh = "\nprintf '#!/bin/sh\\necho dsh-remote: ready 0.1' > ~/bin/dsh; /bin/chmod +x ~/bin/dsh"
	for lines, want := range map[string]string{
		otherPlatform:                      "install dsh test for plan9/arm64",
		otherPlatform + oldDsh:             "is version 0.1: install test there",
		"echo no such container >&2; exit": "no such container",
		silent:                             "there was no answer",
	} {
		timeoutMs := patientMs
		if lines == silent {
			timeoutMs = 100
		}
		b := boot(t, nil, lines, timeoutMs)
		_, err := world.Find(t.Context(), b.Context, "box:")
		assert.ErrorIs(t, err, remote.Unreachable)
		assert.ErrorContains(t, err, want)
		assert.Nil(t, world.At(b.Context, "box:"+b.dir).Files, "it borrows nothing from this machine")
	}
}

// BenchmarkToolCalls reports round trips, and the time of a call without a network.
func BenchmarkToolCalls(b *testing.B) {
	tree := boot(b, nil, "", patientMs)
	furnish(b, tree.dir)
	edit := func(from, to string) use {
		return use{"edit", object{"file_path": "a.txt", "old_string": from, "new_string": to}, ""}
	}
	for _, where := range []string{"local", "remote"} {
		a := tree.agent()
		if where == "local" {
			a = tree.Start(agent.Spec{Header: session.Header{Cwd: tree.dir}})
		}
		require.NoError(b, tree.Call(a, "terminal_open", `{"name": "pty"}`).Err)
		for _, calls := range [][]use{
			{{"read", object{"file_path": "a.txt"}, ""}},
			{edit("old", "new"), edit("new", "old")},
			{{"write", object{"file_path": where + ".txt", "content": "text"}, ""}},
			{{"glob", object{"pattern": "*.txt"}, ""}},
			{{"grep", object{"pattern": "rules"}, ""}},
			{bash("true", "")},
			{definition()},
			{typed("true", "")},
		} {
			b.Run(where+"/"+calls[0].tool, func(b *testing.B) {
				far := world.At(tree.Context, "box:")
				before := remote.RoundTrips(far)
				for b.Loop() {
					for _, u := range calls {
						require.NoError(b, tree.Call(a, u.tool, string(jsonx.Must(u.args))).Err)
					}
				}
				count := float64(b.N * len(calls))
				b.ReportMetric(float64(remote.RoundTrips(far)-before)/count, "round-trips/call")
				b.ReportMetric(float64(b.Elapsed().Microseconds())/count, "µs/call")
			})
		}
	}
}
