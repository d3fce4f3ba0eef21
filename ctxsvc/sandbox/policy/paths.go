package policy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/runtime/loader"
)

// maxLinks is the kernel's own limit for one path.
const maxLinks = 40

// guarded lists what a confined agent must not write, and what it must not read.
// The links on the way to either are protected too, or they could be redirected.
func (s *service) guarded() (protected, hidden []string) {
	protected = []string{"/proc", "/sys"}
	guard := func(list *[]string, path string) (target string) {
		target, links := s.follow(path)
		protected = append(protected, links...)
		*list = append(*list, target)
		return target
	}
	// What a link in one of these directories leads to is loaded as if it lay there.
	guardDir := func(list *[]string, path string) (dir string, entries []fs.DirEntry) {
		dir = guard(list, path)
		entries, _ = os.ReadDir(dir)
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				guard(list, filepath.Join(dir, entry.Name()))
			}
		}
		return dir, entries
	}
	home, entries := guardDir(&protected, s.info.Home)
	guardDir(&hidden, filepath.Join(home, "secrets"))
	secrets := []string{".credentials.yaml", ".env"}
	for _, entry := range entries { // backups, and files that are about to replace them
		if name := entry.Name(); strings.Contains(name, ".credentials.yaml") || strings.Contains(name, ".env") {
			secrets = append(secrets, name)
		}
	}
	for _, name := range sorted(secrets) {
		hidden = append(hidden, filepath.Join(home, name))
		guard(&hidden, filepath.Join(home, name))
	}
	for _, dir := range s.info.PluginDirs {
		guardDir(&protected, dir)
	}
	files := s.info.PatchFiles
	if rows, ok := loader.Key.Get(s.c); ok { // a row may name a module anywhere
		files = sorted(slices.Concat(files, rows.Files()))
	}
	for _, file := range files {
		guard(&protected, file)
	}
	return sorted(protected), sorted(hidden)
}

func sorted(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

// follow returns where a path leads, whether or not that exists, and the links on the way.
func (s *service) follow(path string) (target string, links []string) {
	if !filepath.IsAbs(path) {
		path = s.info.Cwd + "/" + path
	}
	target = "/"
	for rest := strings.Split(path, "/"); len(rest) > 0; {
		next := filepath.Join(target, rest[0])
		rest = rest[1:]
		to, err := os.Readlink(next)
		if err != nil || len(links) == maxLinks {
			target = next
			continue
		}
		if links, rest = append(links, next), append(strings.Split(to, "/"), rest...); filepath.IsAbs(to) {
			target = "/"
		}
	}
	return target, links
}
