package sessioncli_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/cli/sessioncli"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/retry"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/jsonl"
	"github.com/dsh-go/dsh/ctxsvc/core/session/logfile"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

type shell struct {
	*dshtest.Tree
	t      *testing.T
	stdin  string
	stderr bytes.Buffer
}

func start(t *testing.T, options dshtest.Options) *shell {
	return &shell{Tree: dshtest.Boot(t, options), t: t}
}

func (s *shell) try(args ...string) (string, error) {
	cmd := sessioncli.Command(func(_ context.Context, use func(*cordis.Context) error) error { return use(s.Context) })
	var out bytes.Buffer
	s.stderr.Reset()
	cmd.SetArgs(args)
	cmd.SetIn(strings.NewReader(s.stdin))
	cmd.SetOut(&out)
	cmd.SetErr(&s.stderr)
	err := cmd.ExecuteContext(s.t.Context())
	return out.String(), err
}

func (s *shell) run(args ...string) string {
	s.t.Helper()
	out, err := s.try(args...)
	require.NoError(s.t, err)
	return out
}

func (s *shell) put(header session.Header, log *sessiontest.Log) {
	sessiontest.Put(s.t, dshtest.Service(s.Tree, session.StoreKey), header, log.Events)
}

func TestRealRunIsRebuiltExportedImportedAndResumed(t *testing.T) {
	var failed atomic.Bool
	steps := modeltest.Steps(modeltest.Reply{Reasoning: "hm <b>", Calls: []modeltest.Call{{ID: "c", Tool: "nope", Args: `{ "a": 1.0 }`}}}, modeltest.Say("好的"))
	first := start(t, dshtest.Options{Plugins: []plugin.Definition{retry.Plugin()}, Model: func(r *modeltest.Request) modeltest.Reply {
		if r.Step() == 1 && !failed.Swap(true) {
			return modeltest.Reply{Status: 500}
		}
		return steps(r)
	}})
	a := first.Agent()
	first.Ask(a, "修复数据库")
	first.Ask(a, "thanks")
	require.NoError(t, a.Session().Flush())
	sent := first.Model.Requests()
	require.Len(t, sent, 4)
	for i, request := range sent {
		assert.Equal(t, string(request.Body)+"\n", first.run("request", a.ID(), fmt.Sprint(i+1)))
	}
	assert.Equal(t, string(sent[3].Body)+"\n", first.run("request", a.ID(), "2.1"))
	_, err := first.try("request", a.ID(), "5")
	require.ErrorContains(t, err, "it made 4")
	_, err = first.try("delete", a.ID())
	require.ErrorIs(t, err, session.Locked)

	second := start(t, dshtest.Options{})
	second.stdin = first.run("export", a.ID())
	assert.Equal(t, a.ID()+"\n", second.run("import", "--trust", "-"))
	assert.Equal(t, second.stdin, second.run("export", a.ID()))
	_, err = second.try("import", "-")
	require.ErrorIs(t, err, session.AlreadyExists)
	assert.Equal(t, "fork\n", second.run("fork", a.ID(), "--id", "fork"))
	resumed := second.Resume("fork")
	assert.Equal(t, session.Completed, second.Ask(resumed, "more").Kind)
	assert.True(t, second.Model.Requests()[0].Mentions("修复数据库"))
	require.NoError(t, resumed.Session().Flush())
	assert.Equal(t, "2 ok, 0 faulty\n", second.run("verify"))
}

func TestListSearchAndDelete(t *testing.T) {
	s := start(t, dshtest.Options{})
	assert.Equal(t, "[]\n", s.run("list", "--json"))
	log := new(sessiontest.Log)
	log.Ask("请修复数据库")
	log.Reply("reading", "c")
	log.Answer("c", "ECONNRESET")
	log.Add("session/title", map[string]string{"title": "A\ntitle \x1b[2J"})
	s.put(session.Header{ID: "top", Cwd: "/w"}, log)
	s.put(session.Header{ID: "child", ParentSession: "top", Origin: session.OriginSubagent, DelegationDepth: 1}, log)

	assert.Regexp(t, `^top +[-\d]+ [:\d]+  /w  A title �\[2J\n$`, s.run("list"))
	assert.Regexp(t, `^child .*\n$`, s.run("list", "--parent", "top"))
	assert.Empty(t, s.run("list", "--cwd", "."))
	assert.Regexp(t, `^top .*\n    请修复数据库\n$`, s.run("search", "数据", "READ"))
	assert.Empty(t, s.run("search", "econnreset"))
	hits, err := jsonx.Decode[[]session.Hit]([]byte(s.run("search", "--json", "--all", "--tool-output", "econnreset")))
	require.NoError(t, err)
	require.Len(t, hits, 2)
	assert.Equal(t, []string{"child", "ECONNRESET"}, []string{hits[0].Header.ID, hits[0].Snippet})

	s.put(session.Header{ID: "grandchild", ParentSession: "child", Origin: session.OriginSubagent, DelegationDepth: 2}, log)
	s.put(session.Header{ID: "fork", ParentSession: "top"}, log)
	s.put(session.Header{ID: "fork-of-child", ParentSession: "child", Origin: session.OriginSubagent, DelegationDepth: 1}, log)
	out, err := s.try("delete", "nobody", "top", "child")
	require.ErrorIs(t, err, session.NotFound)
	assert.Equal(t, "top\nchild\n", out)
	assert.Regexp(t, `^fork-of-child .*\nfork .*\n$`, s.run("list", "--all"))
}

func TestTextStaysText(t *testing.T) {
	s := start(t, dshtest.Options{})
	log := new(sessiontest.Log).Turn("clear\x1b[2J", "```\n<script>")
	log.Add("session/title", map[string]string{"title": "<img> [a](b)"})
	s.put(session.Header{ID: "a"}, log)
	assert.Contains(t, s.run("show", "a"), "User\n  clear�[2J\n\nAssistant\n  ```\n  <script>\n\nEnd of turn 1 at event 8: completed\n")
	assert.Contains(t, s.run("show", "a", "--json"), `"text":"clear\u001b[2J"`)
	path := filepath.Join(t.TempDir(), "chat.md")
	s.run("export", "a", "-o", path)
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Contains(t, string(page), `# \<img\> \[a\](b)`)
	assert.Contains(t, string(page), "``````\n```\n<script>\n``````\n")
	_, err = s.try("export", "a", "--format", "pdf")
	require.ErrorContains(t, err, "jsonl or markdown")
}

func TestDamagedSessionIsNamedAndForked(t *testing.T) {
	s := start(t, dshtest.Options{})
	s.SkipAudit()
	log := new(sessiontest.Log).Turn("one", "a")
	s.put(session.Header{ID: "well"}, log)
	log.Ask("two")
	log.Reply("b", "lost")
	log.End()
	s.put(session.Header{ID: "hurt"}, log)

	out, err := s.try("verify")
	require.ErrorContains(t, err, `session hurt is damaged at event 15 (step/end): call "lost" has no result`)
	assert.Equal(t, "hurt  SESSION_CORRUPT\n1 ok, 1 faulty\n", out)
	assert.JSONEq(t, `[{"id":"well","ok":true,"events":9}]`, s.run("verify", "well", "--json"))
	_, err = s.try("fork", "well", "--at", "3")
	require.ErrorIs(t, err, session.OpenTurn)
	id := strings.TrimSpace(s.run("fork", "hurt"))
	assert.Contains(t, s.stderr.String(), "Copied the first 9 events")
	s.run("verify", id)
}

func TestImportOfADirectoryGoesOnPastBadFiles(t *testing.T) {
	s, dir := start(t, dshtest.Options{}), t.TempDir()
	events := sessiontest.Random(1, 2).Events
	sessiontest.Put(t, jsonl.New(jsonl.Config{Root: dir, PackChunks: true}), session.Header{ID: "packed", Cwd: "/w"}, events)
	var torn bytes.Buffer
	require.NoError(t, logfile.Encode(&torn, session.Header{ID: "torn"}, events))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "torn.jsonl"), torn.Bytes()[:torn.Len()-9], 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "bad.jsonl"), []byte("hello"), 0o600))

	out, err := s.try("import", dir)
	require.ErrorContains(t, err, "bad.jsonl does not start with a session header")
	assert.Equal(t, "packed\ntorn\n", out)
	assert.Contains(t, s.stderr.String(), "torn.jsonl: imported the first")
	assert.Equal(t, session.Completed, s.Ask(s.Resume("torn"), "go on").Kind)
}
