package skillslocal

import (
	"cmp"
	"path/filepath"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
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

// sharedRoots lists those that do not depend on the project.
func (c config) sharedRoots(info *launch.Info) (roots []root) {
	add := func(source string, rank int, dir string, below ...string) {
		if dir != "" {
			roots = append(roots, root{filepath.Join(fs.Abs(info.Cwd, dir), filepath.Join(below...)), source, rank})
		}
	}
	for _, dir := range c.CustomSkillDirs {
		add("custom", 300, dir)
	}
	if c.IncludeDefaultRoots {
		add("user-dsh", 400, cmp.Or(c.Home, info.Home), "skills")
		if dir := cmp.Or(c.AgentsHome, info.Env.Get("DSH_AGENTS_HOME")); dir != "" {
			add("user-agents", 500, dir, "skills")
		} else {
			add("user-agents", 500, info.Env.Get("HOME"), ".agents", "skills")
			add("user-claude", 510, info.Env.Get("HOME"), ".claude", "skills")
		}
		c.BundledSkillDir = cmp.Or(c.BundledSkillDir, info.Env.Get("DSH_BUNDLED_SKILL_DIR"))
	}
	add("bundled", 600, c.BundledSkillDir)
	return roots
}
