package sandbox

import "slices"

// Copy is a private copy of a workspace, such as a worktree.
type Copy struct {
	Root string `json:"root"` // the top of the copy
	Dir  string `json:"dir"`  // what stands for the workspace, at or beneath Root
	// Original lists the top of the files that were copied, and their git directory.
	Original []string `json:"original"`
	// Holder is set on another machine. It names the connection with which the copy is given up.
	Holder string `json:"holder,omitzero"`
}

// In returns a policy that can write a copy of the workspace, and not the original.
func (p Policy) In(c Copy) Policy {
	moved := func(paths []string) []string {
		isOriginal := func(path string) bool { return Within(path, c.Original...) }
		own := []string{c.Dir}
		if c.Dir != c.Root {
			own = append(own, c.Root+"/.git")
		}
		return append(own, slices.DeleteFunc(slices.Clone(paths), isOriginal)...)
	}
	p.Workspace = c.Dir
	p.Projects, p.Writable = moved(p.Projects), moved(p.Writable)
	p.Protected = slices.Concat(p.Protected, c.Original)
	return p
}
