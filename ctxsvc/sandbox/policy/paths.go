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
func (s *service) guarded(r *resolver) (protected, hidden []string) {
	protected = []string{"/proc", "/sys"}
	guard := func(list *[]string, path string) (target string) {
		target, links := r.follow(path)
		protected = append(protected, links...)
		*list = append(*list, target)
		return target
	}
	// What a link in one of these directories leads to is loaded as if it lay there.
	guardDir := func(list *[]string, path string) (dir string, entries []fs.DirEntry) {
		dir = guard(list, path)
		entries = r.list(dir)
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				guard(list, filepath.Join(dir, entry.Name()))
			}
		}
		return dir, entries
	}
	home, entries := guardDir(&protected, s.info.Home)
	guardDir(&hidden, filepath.Join(home, "secrets"))
	guard(&protected, filepath.Join(home, "cache", "wasm")) // native code, which people link to another disk
	// Conversations hold whatever any session has read. The reference keeps its own in sessions.
	private := []string{".credentials.yaml", ".env", "plugin-state", "session-store", "sessions"}
	for _, entry := range entries { // backups, and files that are about to replace them
		if name := entry.Name(); strings.Contains(name, ".credentials.yaml") || strings.Contains(name, ".env") {
			private = append(private, name)
		}
	}
	for _, name := range sorted(private) {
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
	profiles, links := s.browserProfiles()
	return sorted(append(protected, links...)), sorted(append(hidden, profiles...))
}

// findBrowserProfiles returns the directories in which browsers keep cookies and
// storage, the browser app's among them, and the links on the way to them.
func (s *service) findBrowserProfiles() (profiles, links []string) {
	home, r := s.info.Env.Get("HOME"), s.newResolver()
	var paths []string
	for _, name := range []string{".mozilla", "snap/chromium", "snap/firefox", ".var/app/org.mozilla.firefox",
		".var/app/org.chromium.Chromium", ".var/app/com.google.Chrome", "Library/Safari", "Library/Cookies", "Library/Containers/com.apple.Safari"} {
		paths = append(paths, filepath.Join(home, name))
	}
	for _, config := range []string{filepath.Join(home, ".config"), s.info.Env.Get("XDG_CONFIG_HOME"), filepath.Join(home, "Library/Application Support")} {
		for _, name := range []string{"chromium", "Chromium", "google-chrome", "Google/Chrome", "microsoft-edge", "Microsoft Edge", "BraveSoftware", "mozilla", "Firefox"} {
			paths = append(paths, filepath.Join(config, name))
		}
	}
	for _, path := range paths {
		if stat, err := os.Stat(path); err == nil && stat.IsDir() && filepath.IsAbs(path) {
			target, through := r.follow(path)
			profiles, links = append(profiles, target), append(links, through...)
		}
	}
	return profiles, links
}

func sorted(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

// resolver follows the paths of one policy. They share most of their steps, so it
// asks the system about each only once. Nothing is kept for the next policy.
type resolver struct {
	cwd    string
	links  map[string]string        // where a path leads; empty if it is no link
	listed map[string][]fs.DirEntry // the directories whose entries are all known
}

func (s *service) newResolver() *resolver {
	return &resolver{s.info.Cwd, map[string]string{}, map[string][]fs.DirEntry{}}
}

// entry says what is known of a path from its directory's listing.
func (r *resolver) entry(path string) (absent, notLink bool) {
	at := strings.LastIndexByte(path, '/')
	entries, listed := r.listed[path[:at]]
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), path[at+1:]) { // as some file systems would match it
			return false, entry.Name() == path[at+1:] && entry.Type() != fs.ModeSymlink
		}
	}
	return listed, listed
}

func (r *resolver) list(dir string) []fs.DirEntry {
	if absent, _ := r.entry(dir); absent {
		return nil
	}
	entries, err := os.ReadDir(dir)
	if err == nil {
		r.listed[dir] = entries
	}
	return entries
}

func (r *resolver) readlink(path string) string {
	to, known := r.links[path]
	if !known {
		if absent, notLink := r.entry(path); absent {
			r.listed[path] = nil
		} else if !notLink {
			to, _ = os.Readlink(path)
		}
		r.links[path] = to
	}
	return to
}

// follow returns where a path leads, whether or not that exists, and the links on the way.
func (r *resolver) follow(path string) (target string, links []string) {
	if !filepath.IsAbs(path) {
		path = r.cwd + "/" + path
	}
	for path != "" {
		name, rest, _ := strings.Cut(path, "/")
		switch path = rest; name {
		case "", ".":
		case "..":
			target = target[:max(strings.LastIndexByte(target, '/'), 0)]
		default:
			next := target + "/" + name
			if to := r.readlink(next); to == "" || len(links) == maxLinks {
				target = next
			} else if links, path = append(links, next), to+"/"+path; filepath.IsAbs(to) {
				target = ""
			}
		}
	}
	if target == "" {
		return "/", links
	}
	return target, links
}
