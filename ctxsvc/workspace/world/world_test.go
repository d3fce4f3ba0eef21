package world_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/longwork/subagent/subagenttool"
	"github.com/dsh-go/dsh/ctxsvc/longwork/workflow/saved"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/filetest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/fslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/instructions"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills/skillslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills/skillstool"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill/spilllocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill/spillpolicy"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world/worldtest"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestFilesInMemory(t *testing.T) {
	worldtest.CheckFiles(t, func(*testing.T) world.World {
		w, _ := worldtest.New("/project", "/home/user")
		return w
	})
}

func TestLocalFiles(t *testing.T) {
	worldtest.CheckFiles(t, func(t *testing.T) world.World {
		cwd, err := filepath.EvalSymlinks(t.TempDir())
		require.NoError(t, err)
		options := dshtest.Options{Cwd: cwd, Env: []string{"HOME=" + t.TempDir()}, Plugins: []plugin.Definition{fslocal.Plugin()}}
		return world.Of(dshtest.Boot(t, options).Context, nil)
	})
}

func TestAnAssignmentIsInheritedAndReversible(t *testing.T) {
	w := filetest.Boot(t, dshtest.Options{})
	parent, other := w.Agent(), w.Agent()
	child := w.Start(agent.Spec{Owner: parent})
	assign := func(a *agent.Agent, cwd string) *cordis.Effect {
		effect, err := w.Effect("move", func(c *cordis.Context) error { return world.Assign(c, a, world.World{Cwd: cwd}) })
		require.NoError(t, err)
		return effect
	}
	where := func() (dirs []string) {
		for _, a := range []*agent.Agent{parent, child, other, nil} {
			dirs = append(dirs, world.Of(w.Context, a).Cwd)
		}
		return dirs
	}
	first := assign(parent, "/first")
	assert.Equal(t, []string{"/first", "/first", w.Cwd, w.Cwd}, where())
	second, own := assign(parent, "/second"), assign(child, "/own")
	assert.Equal(t, []string{"/second", "/own", w.Cwd, w.Cwd}, where())
	second.Dispose()
	own.Dispose()
	assert.Equal(t, []string{"/first", "/first", w.Cwd, w.Cwd}, where())

	w.Put("a.txt", "on disk")
	read := `{"file_path":"` + w.At("a.txt") + `"}`
	assert.Contains(t, w.Call(child, "read", read).Text, `has no "fs" service`, "a world borrows nothing")
	first.Dispose()
	assert.Contains(t, w.Call(child, "read", read).Text, "on disk")
}

type object = map[string]any

// work is a model that uses every file tool, and has a child change what it wrote.
func work(r *modeltest.Request) modeltest.Reply {
	if r.Mentions("child's task") {
		return modeltest.Steps(
			modeltest.Use("read", object{"file_path": "new/b.txt"}),
			modeltest.Use("edit", object{"file_path": "new/b.txt", "old_string": "parent", "new_string": "child"}),
			modeltest.Say("done"),
		)(r)
	}
	savedAt := regexp.MustCompile(`stored at (\S+)\. Use`).FindStringSubmatch(r.LastResult())
	if savedAt != nil {
		return modeltest.Use("read", object{"file_path": savedAt[1], "offset": 100, "limit": 1})
	}
	return modeltest.Steps(
		modeltest.Use("read", object{"file_path": "a.txt"}),
		modeltest.Use("edit", object{"file_path": "a.txt", "old_string": "old", "new_string": "new"}),
		modeltest.Use("write", object{"file_path": "new/b.txt", "content": "by the parent"}),
		modeltest.Use("glob", object{"pattern": "only-*"}),
		modeltest.Use("skill", object{"name": "greet"}),
		modeltest.Use("subagent", object{"description": "edit", "prompt": "child's task"}),
		modeltest.Use("grep", object{"pattern": "needle"}),
		modeltest.Say("the result was not saved"),
		modeltest.Say("done"),
	)(r)
}

// The two worlds have the same paths with other content, so any call or cache that
// reaches the wrong one shows.
func TestAnAgentWorksInMemoryBesideOneOnDisk(t *testing.T) {
	userHome := t.TempDir()
	w := filetest.Boot(t, dshtest.Options{
		Env:   []string{"HOME=" + userHome},
		Model: work,
		Plugins: []plugin.Definition{
			instructions.Plugin(), skills.Plugin(), skillslocal.Plugin(), skillstool.Plugin(),
			spilllocal.Plugin(), spillpolicy.Plugin(), subagenttool.DelegatePlugin(),
		},
		Patch: `- {id: spill-policy, config: {maxInlineBytes: 2000}}
- {id: tool-subagent, config: {provider: spawn}}`,
	})
	memory, files := worldtest.New(w.Cwd, userHome)
	for name, put := range map[string]func(path, content string){"MEMORY": files.Put, "DISK": w.Put} {
		put(w.At("a.txt"), "old "+name)
		put(w.At("only-"+name), strings.Repeat("needle in "+name+"\n", 200))
		put(w.At("AGENTS.md"), "Project rules of "+name)
		put(w.At(".dsh/skills/greet/SKILL.md"), "---\nname: greet\ndescription: Greets "+name+"\n---\nHello, "+name)
		put(w.At(".dsh/workflows/audit.js"), name)
		put(userHome+"/.agents/skills/own.md", "---\nname: own\ndescription: Own skill of "+name+"\n---\nText")
	}
	files.Put(memory.Home+"/AGENTS.md", "User rules of MEMORY")
	w.Put(w.Home+"/AGENTS.md", "User rules of DISK")

	run := func(a *agent.Agent, here, elsewhere string) {
		w.Model.Forget()
		require.Equal(t, session.Completed, w.Ask(a, "work").Kind)
		requests := w.Model.Requests()
		for _, request := range requests {
			assert.NotContains(t, string(request.Body), elsewhere)
			assert.True(t, request.Mentions("Project rules of "+here), "the child has the instructions too")
		}
		last := requests[len(requests)-1]
		for _, seen := range []string{"1: old ", "only-", "User rules of ", "Greets ", "Own skill of ", "Hello, "} {
			assert.Contains(t, string(last.Body), seen+here)
		}
		assert.Contains(t, last.LastResult(), "100: Line 97: needle in "+here)
		workflow, err := saved.Library{World: world.Of(w.Context, a), Cwd: a.Cwd()}.Find(t.Context(), "audit")
		require.NoError(t, err)
		assert.Equal(t, here, workflow.Script)
	}
	onDisk := w.Agent()
	inMemory := w.Start(agent.Spec{Setup: func(a *agent.Agent) error { return world.Assign(a.Context(), a, memory) }})

	run(inMemory, "MEMORY", "DISK")
	assert.Equal(t, "new MEMORY", files.Content(w.At("a.txt")))
	assert.Equal(t, "by the child", files.Content(w.At("new/b.txt")))
	assert.Equal(t, "old DISK", w.Content("a.txt"))
	for _, dir := range []string{w.At("new"), w.HomePath("spill"), w.HomePath("drafts"), memory.Home} {
		assert.NoDirExists(t, dir)
	}

	run(onDisk, "DISK", "MEMORY")
	assert.Equal(t, "new DISK", w.Content("a.txt"))
	assert.Equal(t, "by the child", w.Content("new/b.txt"))
	assert.Equal(t, "new MEMORY", files.Content(w.At("a.txt")))
}
