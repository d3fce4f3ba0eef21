package skillslocal

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

type config struct {
	ProviderName        string   `json:"providerName,omitzero" doc:"must differ between two rows"`
	IncludeDefaultRoots bool     `json:"includeDefaultRoots,omitzero" doc:"whether to look in the project's and the user's directories"`
	CustomSkillDirs     []string `json:"customSkillDirs,omitzero" doc:"more directories of skills"`
	Home                string   `json:"dshHome,omitzero" doc:"takes the place of DSH_HOME"`
	AgentsHome          string   `json:"agentsHome,omitzero" doc:"takes the place of DSH_AGENTS_HOME"`
	BundledSkillDir     string   `json:"bundledSkillDir,omitzero" doc:"takes the place of DSH_BUNDLED_SKILL_DIR"`
}

// root is a directory of skills.
type root struct {
	dir, source string
	rank        int
}

// withEnv fills in the directories that the environment names.
func (c config) withEnv(env *launch.Env) config {
	if c.IncludeDefaultRoots {
		c.AgentsHome = cmp.Or(c.AgentsHome, env.Get("DSH_AGENTS_HOME"))
		c.BundledSkillDir = cmp.Or(c.BundledSkillDir, env.Get("DSH_BUNDLED_SKILL_DIR"))
	}
	return c
}

// projectRoots lists those of the project that an agent, which may be nil, works in.
func (c config) projectRoots(ctx context.Context, here world.World, a *agent.Agent) []root {
	if !c.IncludeDefaultRoots {
		return nil
	}
	cwd := here.Cwd
	if a != nil {
		cwd = cmp.Or(a.Cwd(), cwd)
	}
	project := fs.ProjectRoot(ctx, here.Files, cwd, ".git")
	return []root{
		{filepath.Join(project, ".dsh/skills"), "project-dsh", 100},
		{filepath.Join(project, ".agents/skills"), "project-agents", 200},
		{filepath.Join(project, ".claude/skills"), "project-claude", 210},
		{filepath.Join(project, ".claude/commands"), "project-commands", 220},
	}
}

// sharedRoots lists those that do not depend on the project.
func (c config) sharedRoots(here world.World) (roots []root) {
	add := func(source string, rank int, dir string, below ...string) {
		if dir != "" {
			roots = append(roots, root{filepath.Join(fs.Abs(here.Cwd, dir), filepath.Join(below...)), source, rank})
		}
	}
	for _, dir := range c.CustomSkillDirs {
		add("custom", 300, dir)
	}
	if c.IncludeDefaultRoots {
		add("user-dsh", 400, cmp.Or(c.Home, here.Home), "skills")
		if c.AgentsHome != "" {
			add("user-agents", 500, c.AgentsHome, "skills")
		} else {
			add("user-agents", 500, here.UserHome, ".agents", "skills")
			add("user-claude", 510, here.UserHome, ".claude", "skills")
			add("user-commands", 520, here.UserHome, ".claude", "commands")
		}
	}
	add("bundled", 600, c.BundledSkillDir)
	return roots
}
