package sandbox

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// MaxLinks is the kernel's own limit for one path.
const MaxLinks = 40

// Within reports whether a clean path is one of roots or lies beneath one.
func Within(path string, roots ...string) bool {
	return slices.ContainsFunc(roots, func(root string) bool {
		root = strings.TrimSuffix(root, "/")
		if len(path) < len(root) || len(path) > len(root) && path[len(root)] != filepath.Separator {
			return false
		}
		head := path[:len(root)]
		return head == root || runtime.GOOS == "darwin" && strings.EqualFold(head, root)
	})
}

// Follow returns where an absolute path leads, whether or not that exists, and the
// links on the way. It gives up once it has more than [MaxLinks]. For a path that is
// no link, readlink returns "".
func Follow(path string, readlink func(string) string) (target string, links []string) {
	for path != "" {
		var name string
		name, path, _ = strings.Cut(path, "/")
		if name == "" || name == "." {
			continue
		}
		if name == ".." {
			target = target[:max(strings.LastIndexByte(target, '/'), 0)]
			continue
		}
		next := target + "/" + name
		to := readlink(next)
		if to == "" || len(links) > MaxLinks {
			target = next
			continue
		}
		links, path = append(links, next), to+"/"+path
		if filepath.IsAbs(to) {
			target = ""
		}
	}
	if target == "" {
		return "/", links
	}
	return target, links
}
