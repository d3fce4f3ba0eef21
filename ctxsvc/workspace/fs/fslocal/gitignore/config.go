package gitignore

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/gitdir"
)

// config is the last value of each key, by its name in lower case.
type config struct {
	system System
	repo   *repository
	values map[string]string
	files  int // The files that were read are counted, since includes can form a loop.
}

func (s System) readConfig(r *repository) *config {
	c := &config{system: s, repo: r, values: map[string]string{}}
	if !isTrue(s.Env["GIT_CONFIG_NOSYSTEM"]) {
		c.read(cmp.Or(s.Env["GIT_CONFIG_SYSTEM"], "/etc/gitconfig"))
	}
	if global, set := s.Env["GIT_CONFIG_GLOBAL"]; set {
		c.read(global)
	} else {
		c.read(s.userFile("config"))
		c.read(s.expandHome("~/.gitconfig"))
	}
	c.read(filepath.Join(r.commonDir, "config"))
	if c.isTrue("extensions.worktreeconfig") {
		c.read(filepath.Join(r.gitDir, "config.worktree"))
	}
	return c
}

func (c *config) isTrue(key string) bool { return isTrue(c.values[key]) }

func isTrue(value string) bool {
	return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(value))
}

func (c *config) read(path string) {
	const maxFiles = 100
	if c.files++; c.files > maxFiles {
		return
	}
	content, _ := c.system.Read(path)
	// Git itself refuses to work with a damaged file. A search goes on with what came before the damage.
	entries, _ := gitdir.ParseConfig(content)
	for _, e := range entries {
		switch name := e.Section + "." + e.Name; {
		case name == "include.path", name == "includeif.path" && c.holds(e.Subsection, path):
			c.read(from(filepath.Dir(path), c.system.expandHome(e.Value)))
		case e.Subsection == "":
			c.values[name] = e.Value
		}
	}
}

// holds evaluates the condition of an includeIf in a file.
func (c *config) holds(condition, file string) bool {
	kind, glob, _ := strings.Cut(condition, ":")
	var subject string
	switch kind {
	case "onbranch":
		subject = c.repo.branch
	case "gitdir", "gitdir/i":
		subject, glob = c.repo.gitDir, c.system.expandHome(glob)
		if strings.HasPrefix(glob, "./") {
			glob = filepath.Dir(file) + glob[1:]
		} else if !filepath.IsAbs(glob) {
			glob = "**/" + glob
		}
	}
	if strings.HasSuffix(glob, "/") {
		glob += "**"
	}
	p, ok := compile(glob, kind == "gitdir/i")
	return ok && subject != "" && p.matches(strings.Split(subject, "/"))
}
