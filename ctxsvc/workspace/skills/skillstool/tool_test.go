package skillstool_test

import (
	"context"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs/filetest"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills/skillslocal"
	"github.com/dsh-go/dsh/ctxsvc/workspace/skills/skillstool"
	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/plugin"
)

func boot(t *testing.T, env ...string) filetest.Workspace {
	return filetest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{skills.Plugin(), skillslocal.Plugin(), skillstool.Plugin()}, Env: env})
}

func skill(name, description string, more ...string) string {
	return "---\nname: " + name + "\ndescription: " + description + "\n" + strings.Join(more, "") + "---\nBODY of " + description + "\n"
}

func catalog(w filetest.Workspace, a *agent.Agent) string {
	return strings.Join(w.Turn(a, "go", "skill-catalog"), "\n")
}

func TestTheNearestSkillOfEachNameIsListed(t *testing.T) {
	user := t.TempDir()
	w := boot(t, "HOME="+user)
	w.Put(".dsh/skills/a/SKILL.md", "\uFEFF\r\n"+strings.ReplaceAll(skill("a", "project <a>"), "\n", " \r\n"))
	w.Put(".agents/skills/a.md", skill("a", "loses"))
	w.Put(".agents/skills/d.md", skill("d", "loses"))
	w.Put(w.HomePath("skills/b.md"), skill("b", "loses"))
	w.Put(w.HomePath("skills/.system/SKILL.md"), skill("system", "skipped"))
	w.Put(user+"/.agents/skills/c/SKILL.md", skill("c", strings.Repeat("长", 600)))
	w.Put(".dsh/skills/too/deep/SKILL.md", skill("deep", "skipped"))
	w.Put(".dsh/skills/manual.md", skill("manual", "skipped", "disable-model-invocation: true\n"))
	malformed := map[string]string{
		"blank": "\n", "open": "---\nname: open\n",
		"camel": skill("camel", "x", "userInvocable: false\n"), "value": skill("value", "x", "user-invocable: maybe\n"),
	}
	for name, content := range malformed {
		w.Put(".dsh/skills/"+name+".md", content)
	}
	w.Put(w.HomePath("secrets/x"), skill("secret", "s3cr3t"))
	require.NoError(t, os.Symlink(w.HomePath("secrets/x"), w.At(".dsh/skills/link.md")))
	a, service := w.Agent(), dshtest.Service(w.Tree, skills.Key)
	require.NoError(t, service.Register(w.Context, skills.Skill{Name: "a", Description: "loses"}))
	require.NoError(t, service.Register(w.Context, skills.Skill{Name: "b", Description: "runtime"}))
	require.NoError(t, service.Register(a.Context(), skills.Skill{Name: "d", Description: "scoped"}))

	assert.Contains(t, catalog(w, a), "<available_skills>\n- a: project &lt;a&gt;\n- b: runtime\n- c: "+strings.Repeat("长", 499)+"…\n- d: scoped\n</available_skills>")
	require.NoError(t, w.Call(a, "write", `{"file_path":"other","content":""}`).Err)
	assert.Empty(t, catalog(w, a))
	for name := range malformed {
		assert.Equal(t, 1, strings.Count(w.Logs(), name+".md"), name)
	}
}

func TestTheCatalogIsSentAgainOnlyWhenNeeded(t *testing.T) {
	w := boot(t)
	a := w.Agent()
	assert.Empty(t, catalog(w, a))
	w.Put(".dsh/skills/a/SKILL.md", skill("a", "first"))
	assert.Contains(t, catalog(w, a), "- a: first")
	a.Dispose()
	a = w.Resume(a.ID())
	assert.Empty(t, catalog(w, a))

	require.NoError(t, w.Call(a, "read", `{"file_path":".dsh/skills/a/SKILL.md"}`).Err)
	require.NoError(t, w.Call(a, "edit", `{"file_path":".dsh/skills/a/SKILL.md","old_string":"n: first","new_string":"n: second"}`).Err)
	assert.Contains(t, catalog(w, a), "- a: second")
	w.Compact(a)
	assert.Contains(t, catalog(w, a), "- a: second")

	restricted := w.Agent()
	require.NoError(t, dshtest.Service(w.Tree, tools.Key).Restrict(restricted.Context(), tools.Filter{Deny: []string{"skill"}}))
	assert.Empty(t, catalog(w, restricted))

	require.NoError(t, os.RemoveAll(w.At(".dsh")))
	assert.Contains(t, catalog(w, a), "No skills")
	assert.Empty(t, catalog(w, a))

	w.Put(".dsh/skills/b.md", skill("b", "third"))
	require.NoError(t, dshtest.Service(w.Tree, skills.Key).Provide(w.Context, "flaky", func(context.Context, *agent.Agent) ([]*skills.Skill, error) { return nil, os.ErrClosed }))
	assert.Empty(t, catalog(w, a), "the list is incomplete")
}

func TestLoadingByTheModelAndByAPerson(t *testing.T) {
	w := boot(t)
	w.Put(".dsh/skills/auto/SKILL.md", skill("auto", "old", "user-invocable: false\n"))
	w.Put(".dsh/skills/manual.md", skill("manual", "by hand", "disable-model-invocation: 'true'\n"))
	a := w.Agent()
	invoked := w.Turn(a, "/manual and /manual, not /auto or /unknown or a/manual /manual", "skill-invocation")
	require.Len(t, invoked, 1)
	assert.Contains(t, invoked[0], "BODY of by hand")
	shown := w.Model.Requests()[0].Texts("user")
	assert.Contains(t, shown[len(shown)-1], invoked[0])
	require.NoError(t, a.Inject(llm.NewText(llm.Source{Kind: llm.FromPlugin}, "/manual")))
	assert.Empty(t, w.Turn(a, "go", "skill-invocation"))

	w.Put(".dsh/skills/auto/SKILL.md", strings.ReplaceAll(skill("auto", "new"), "\n", "\r"))
	assert.Regexp(t, `(?s)^<skill_content name="auto">\n<skill_resources>.*/.dsh/skills/auto\n.*<skill_instructions>\nBODY of new\n</skill_instructions>`,
		w.Call(a, "skill", `{"name":"auto"}`).Text)
	for name, code := range map[string]error{"manual": skills.NotForModels, "other": skills.Unknown, "../auto": skills.InvalidName, "": skills.InvalidName} {
		assert.ErrorIs(t, w.Call(a, "skill", `{"name":"`+name+`"}`).Err, code, name)
	}
}

func TestSkillsOfOtherAgentsLoad(t *testing.T) {
	w := boot(t)
	w.Put("elsewhere/skill.md", "Just instructions.\n")
	w.Put(".claude/skills/README.md", "About these skills.\n")
	w.Put(".claude/skills/x/SKILL.md", skill("Ship It", "Use when: tagged"))
	require.NoError(t, os.Symlink(w.At("elsewhere"), w.At(".claude/skills/Linked_One")))
	a := w.Agent()
	assert.Contains(t, catalog(w, a), ">\n- linked-one: Just instructions.\n- ship-it: Use when: tagged\n<")
	assert.Contains(t, w.Call(a, "skill", `{"name":"Ship It"}`).Text, "BODY")
	invoked := w.Turn(a, text.Attach("/Linked_One", "piped words cannot invoke /ship-it"), "skill-invocation")
	require.Len(t, invoked, 1)
	assert.Contains(t, invoked[0], "Just instructions.")
}

func TestConfiguredRoots(t *testing.T) {
	w := boot(t)
	w.Put(".dsh/skills/project.md", skill("project", "x", "metadata: text\nwhenToUse: [a]\n"))
	for name, dir := range map[string]string{"home": "h/skills", "agents": "a/skills", "bundled": "b"} {
		w.Put(dir+"/"+name+".md", skill(name, "x"))
	}
	const dirs = "- {id: skill-filesystem, config: {dshHome: h, agentsHome: a, bundledSkillDir: b, watch: false"
	require.NoError(t, w.Repatch(dirs+"}}"))
	assert.Contains(t, catalog(w, w.Agent()), ">\n- agents: x\n- bundled: x\n- home: x\n- project: x\n<")
	require.NoError(t, w.Repatch(dirs+", includeDefaultRoots: false}}"))
	assert.Contains(t, catalog(w, w.Agent()), ">\n- bundled: x\n<")
}
