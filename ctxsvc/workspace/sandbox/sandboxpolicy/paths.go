package sandboxpolicy

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/spill"
	"github.com/dsh-go/dsh/internal/pathcache"
	"github.com/dsh-go/dsh/runtime/loader"
)

// What a session store may say of where it keeps its data.
type (
	storeInFiles interface{ Files() []string }
	storeOfLogs  interface{ Path(session.Header) string }
)

// survey gathers the guarded paths of one policy. They share most of their steps, so it
// asks the system about each only once. Nothing is kept for the next policy.
type survey struct {
	cwd                         string
	paths                       *pathcache.Cache
	protected, hidden, readable []string
}

func (s *service) newSurvey() *survey {
	return &survey{cwd: s.info.Cwd, paths: pathcache.New()}
}

func (v *survey) follow(path string) (target string, links []string) {
	if !filepath.IsAbs(path) {
		path = v.cwd + "/" + path
	}
	return sandbox.Follow(path, v.paths.Readlink)
}

// guard adds where a path leads to a list. The links on the way are protected, or
// they could be redirected.
func (v *survey) guard(list *[]string, path string) (target string) {
	target, links := v.follow(path)
	v.protected = append(v.protected, links...)
	*list = append(*list, target)
	return target
}

// guardDir also guards what the links in a directory lead to, which is loaded as if
// it lay there.
func (v *survey) guardDir(list *[]string, path string) (dir string, entries []fs.DirEntry) {
	dir = v.guard(list, path)
	entries = v.paths.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			v.guard(list, filepath.Join(dir, entry.Name()))
		}
	}
	return dir, entries
}

// hide hides where a path leads, unless that is hidden already.
func (v *survey) hide(path string) {
	if target, _ := v.follow(path); !sandbox.Within(target, v.hidden...) {
		v.guard(&v.hidden, path)
	}
}

// reveal opens a directory within a hidden one. Were it a link, it would open nothing.
func (v *survey) reveal(dir string) {
	parent, _ := v.follow(filepath.Dir(dir))
	v.readable = append(v.readable, filepath.Join(parent, filepath.Base(dir)))
}

// guardHome protects the home, and hides its secrets.
func (s *service) guardHome(v *survey) {
	home, entries := v.guardDir(&v.protected, s.info.Home)
	v.guardDir(&v.hidden, filepath.Join(home, "secrets"))
	// It holds native code, which people link to another disk.
	v.guard(&v.protected, filepath.Join(home, "cache", "wasm"))
	// Conversations hold whatever any session has read. The reference keeps its own in sessions.
	private := []string{
		".credentials.yaml", ".env", "chat-history", "plugin-state", "session-store", "sessions", "spill",
	}
	for _, name := range private {
		v.hidden = append(v.hidden, filepath.Join(home, name))
	}
	for _, entry := range entries {
		name := strings.ToLower(entry.Name()) // Some file systems ignore case.
		// Backups too, and files that are about to replace the originals.
		isCopy := strings.Contains(name, ".credentials.yaml") || strings.Contains(name, ".env")
		if slices.Contains(private, name) || isCopy {
			v.hidden = append(v.hidden, filepath.Join(home, entry.Name()))
			v.guard(&v.hidden, filepath.Join(home, entry.Name()))
		}
	}
}

// guardCode protects the files that decide what dsh runs.
func (s *service) guardCode(v *survey) {
	for _, dir := range s.info.PluginDirs {
		v.guardDir(&v.protected, dir)
	}
	files := s.info.PatchFiles
	if rows, ok := loader.Key.Get(s.c); ok { // A row may name a module anywhere.
		files = slices.Concat(files, rows.Files())
	}
	for _, file := range files {
		v.guard(&v.protected, file)
	}
}

// guardConversations hides logs and saved results, wherever they are kept, but for
// those of the agent, which may be nil.
func (s *service) guardConversations(v *survey, a *agent.Agent) {
	store, _ := session.StoreKey.Get(s.c)
	if store, ok := store.(storeInFiles); ok {
		for _, path := range store.Files() {
			v.hide(path)
		}
	}
	if store, ok := store.(storeOfLogs); ok && a != nil {
		v.reveal(filepath.Dir(store.Path(a.Session().Header())))
	}
	if results, ok := spill.Key.Get(s.c); ok {
		root, own := results.Dirs(a)
		v.hide(root)
		for _, dir := range own {
			v.reveal(dir)
		}
	}
}

// union returns the paths of the lists, sorted, and each once.
func union(lists ...[]string) []string {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}
