package sandboxpolicy

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/gitdir"
	"github.com/dsh-go/dsh/runtime/schema"
)

// Access is the sandbox section of the settings.
type Access struct {
	Writable []string `json:"writable,omitzero" doc:"more paths that workspace-write can change; absolute, or starting with ~/"`
	Readable []string `json:"readable,omitzero" doc:"credential stores, or paths in them, that confined agents may read"`
	Sockets  []string `json:"sockets,omitzero" doc:"Unix sockets, or directories of them, that confined commands may connect to"`
	Network  *bool    `json:"network,omitzero" doc:"false keeps confined commands off the network"`
}

// Validate refuses relative paths, which would mean something else in each project.
func (a Access) Validate() error {
	var violations schema.Violations
	check := func(field string, paths []string) {
		for _, path := range paths {
			if !filepath.IsAbs(path) && !fs.StartsAtHome(path) {
				problem := fmt.Sprintf("%q must be absolute or start with ~/", path)
				violations = append(violations, schema.Violation{Path: schema.Path{field}, Problem: problem})
			}
		}
	}
	check("writable", a.Writable)
	check("readable", a.Readable)
	check("sockets", slices.DeleteFunc(slices.Clone(a.Sockets), isAbstract))
	if violations != nil {
		return violations
	}
	return nil
}

// rootsOf returns where paths of the settings led when they were first used.
func (s *service) rootsOf(paths []string) (roots []string) {
	for _, path := range paths {
		if path, err := fs.ExpandHome(s.info.Env.Get("HOME"), path); err == nil {
			roots = append(roots, s.root(path))
		}
	}
	return roots
}

// added lists the directories that the user added. A plugin's sessions have only the one that it was granted.
func (s *service) added(a *agent.Agent, access Access) []string {
	for ; a != nil; a = a.Owner() {
		if a.Session().Header().Plugin != "" {
			return nil
		}
	}
	return s.rootsOf(slices.Concat(s.info.AddedDirs, access.Writable))
}

// projects lists the workspace, the added directories, and their git directories.
func (s *service) projects(workspace string, added []string) []string {
	projects := append([]string{workspace}, added...)
	tops := added
	// A repository of the whole home tracks start-up files, and is no part of a project in it.
	if top, ok := gitdir.Top(workspace); ok && !sandbox.Within(s.root(s.info.Env.Get("HOME")+"/"), top) {
		tops = append(tops, top)
	}
	for _, top := range tops {
		if dir, ok := gitdir.Owned(top); ok && !sandbox.Within(dir, projects...) {
			projects = append(projects, dir)
		}
	}
	return projects
}

// unmoved returns each root once, unless a command has put a link in its place.
func (v *survey) unmoved(roots ...string) (kept []string) {
	for _, root := range roots {
		if target, _ := v.follow(root); target == root && !slices.Contains(kept, root) {
			kept = append(kept, root)
		}
	}
	return kept
}
