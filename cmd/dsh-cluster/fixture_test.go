package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// fixture is a user with a repository, an exchange and a task queue. Each worker, and the user, has a
// home and a model's endpoint of its own.
type fixture struct {
	t        testing.TB
	server   *server
	model    modeltest.Script
	user     *dshtest.World
	queue    string
	exchange string // It is empty if no --exchange is given.
}

func newWorld(t testing.TB, model modeltest.Script) *dshtest.World {
	w := dshtest.NewWorld(t, model)
	w.Program = dshtest.Program(t, "./cmd/dsh-cluster")
	return w
}

func newFixture(t testing.TB, s *server, model modeltest.Script) *fixture {
	f := &fixture{t: t, server: s, model: model, user: newWorld(t, model), queue: uuid.NewString(), exchange: t.TempDir()}
	f.git("init", "--quiet", "--bare", f.exchange)
	f.git("init", "--quiet", "--initial-branch=main")
	f.write("notes.txt", "committed\n")
	f.git("add", ".")
	f.git("commit", "--quiet", "-m", "First")
	return f
}

// parallelFixture is for a test that can run beside others, on their server.
func parallelFixture(t *testing.T, model modeltest.Script) *fixture {
	t.Parallel()
	return newFixture(t, sharedServer(t), model)
}

func (f *fixture) git(args ...string) string {
	f.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "user.name=A", "-c", "user.email=a@example.com"}, args...)...)
	cmd.Dir, cmd.Env = f.user.Cwd, f.user.Env
	output, err := cmd.CombinedOutput()
	require.NoError(f.t, err, "%s", output)
	return strings.TrimSuffix(string(output), "\n")
}

func (f *fixture) write(name, content string) {
	dshtest.WriteFile(f.t, filepath.Join(f.user.Cwd, name), content)
}

func (f *fixture) read(name string) string {
	f.t.Helper()
	content, err := os.ReadFile(filepath.Join(f.user.Cwd, name))
	require.NoError(f.t, err)
	return string(content)
}

// file writes a file outside the repository, and returns its path.
func (f *fixture) file(name, content string) string {
	path := filepath.Join(f.t.TempDir(), name)
	dshtest.WriteFile(f.t, path, content)
	return path
}

// with adds the cluster's flags to a command line.
func (f *fixture) with(args ...string) []string {
	flags := []string{"--temporal", f.server.address, "--task-queue", f.queue}
	if f.exchange != "" {
		flags = append(flags, "--exchange", f.exchange)
	}
	return slices.Concat(flags, args)
}

type worker struct {
	*dshtest.Process
	world *dshtest.World
}

func (f *fixture) worker(name string, args ...string) worker {
	return f.workerIn(newWorld(f.t, f.model), name, args...)
}

func (f *fixture) workerIn(w *dshtest.World, name string, args ...string) worker {
	w.SkipAudit() // A worker deletes the logs that it has sent.
	p := w.Start(f.with(append([]string{"worker", "--name", name, "--slots", "4"}, args...)...)...)
	awaitErrors(f.t, p, "worker "+name+" takes up to")
	return worker{p, w}
}

func (f *fixture) start(script string, args ...string) *dshtest.Process {
	return f.user.Start(f.with(append([]string{"workflow", "run", f.file("script.js", script)}, args...)...)...)
}

func (f *fixture) resume(args ...string) *dshtest.Process {
	return f.user.Start(f.with(append([]string{"workflow", "resume", "--last"}, args...)...)...)
}

func (f *fixture) lastRun() workflow.Run {
	return output[workflow.Run](f.t, f.user.Start("workflow", "show", "--last", "--json"))
}

// branches lists those that hold children's work.
func (f *fixture) branches() []string {
	return strings.Fields(f.git("for-each-ref", "--format=%(refname:short)", "refs/heads/dsh"))
}

func (f *fixture) assertExchangeIsEmpty() {
	f.t.Helper()
	assert.Empty(f.t, f.git("ls-remote", f.exchange), "the refs in the exchange")
}

// histories returns what Temporal has recorded of each child that the workers have taken.
func (f *fixture) histories(workers ...worker) (histories []string) {
	for _, id := range taken(workers...) {
		var history strings.Builder
		events := f.server.client.GetWorkflowHistory(f.t.Context(), id, "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for events.HasNext() {
			event, err := events.Next()
			require.NoError(f.t, err)
			stored, err := event.Marshal()
			require.NoError(f.t, err)
			history.Write(stored)
		}
		histories = append(histories, history.String())
	}
	require.NotEmpty(f.t, histories)
	return histories
}

// isRunning reports whether a workflow is still open.
func (f *fixture) isRunning(id string) bool {
	described, _ := f.server.client.WorkflowService().DescribeWorkflowExecution(f.t.Context(), // It may not exist yet.
		&workflowservice.DescribeWorkflowExecutionRequest{
			Namespace: "default", Execution: &common.WorkflowExecution{WorkflowId: id},
		})
	return described.GetWorkflowExecutionInfo().GetStatus() == enums.WORKFLOW_EXECUTION_STATUS_RUNNING
}

// taken returns the ids of the workflows that the workers say they took.
func taken(workers ...worker) (ids []string) {
	for _, w := range workers {
		for _, match := range regexp.MustCompile(` took (\S+)`).FindAllStringSubmatch(w.Errors(), -1) {
			ids = append(ids, match[1])
		}
	}
	return ids
}

func awaitErrors(t testing.TB, p *dshtest.Process, part string) {
	t.Helper()
	dshtest.Eventually(t, func() bool { return strings.Contains(p.Errors(), part) }, fmt.Sprintf("it says %q", part))
}

func requireExit(t testing.TB, p *dshtest.Process, code int, stderr ...string) {
	t.Helper()
	require.Equal(t, code, p.Exit(), p.Errors())
	for _, part := range stderr {
		assert.Contains(t, p.Errors(), part)
	}
}

// output returns the JSON that a command prints as it succeeds.
func output[T any](t testing.TB, p *dshtest.Process) T {
	t.Helper()
	requireExit(t, p, 0)
	value, err := jsonx.Decode[T]([]byte(p.Output()))
	require.NoError(t, err, p.Output())
	return value
}

// prompt is the first line of what a child was asked.
func prompt(r *modeltest.Request) string {
	line, _, _ := strings.Cut(r.Texts("user")[0], "\n")
	return line
}

func bash(command string) modeltest.Reply {
	return modeltest.Use("bash", map[string]any{"command": command, "description": "Do the task"})
}

// shell is a model that runs its prompt as a command, and answers with what that printed.
func shell(r *modeltest.Request) modeltest.Reply {
	if r.Step() == 0 {
		return bash(prompt(r))
	}
	return modeltest.Say(strings.TrimSpace(r.LastResult()))
}

// gate holds a model's requests until it is opened.
type gate chan struct{}

func (g gate) pass(r *modeltest.Request) {
	select {
	case <-g:
	case <-r.Context.Done():
	}
}

func awaitRequests(t testing.TB, w worker, count int) []*modeltest.Request {
	t.Helper()
	dshtest.Eventually(t, func() bool { return len(w.world.Model.Requests()) >= count }, "the worker asks the model")
	return w.world.Model.Requests()
}
