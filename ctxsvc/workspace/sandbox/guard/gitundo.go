package guard

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/gitdir"
)

// inProjects reports whether a path leads to somewhere that is surveyed.
func (s *survey) inProjects(path string) bool {
	return path != "" && sandbox.Within(s.follow(path), s.policy.Projects...)
}

// undoRedirection lets a .git or commondir file be made or changed as git itself does,
// which is to name a git directory that is surveyed too.
func (s *survey) undoRedirection(path string, old, now file) {
	if !old.exists && now.mode.IsRegular() && now.content == "" {
		return // git has made it, and is about to fill it in.
	}
	to := gitdir.Pointer(path)
	isUsual := filepath.Base(path) == ".git" || s.follow(to) == filepath.Join(path, "../../..")
	if !now.mode.IsRegular() || !isUsual || !s.inProjects(to) {
		s.undo(path, old, now)
	}
}

// undoExec keeps a stopped rebase from running a command when the user continues it.
func (s *survey) undoExec(path string, old, now file) {
	var kept strings.Builder
	for line := range strings.Lines(now.content) {
		words := strings.Fields(line)
		isExec := len(words) > 0 && (words[0] == "exec" || words[0] == "x")
		if !isExec || slices.Contains(slices.Collect(strings.Lines(old.content)), line) {
			kept.WriteString(line)
		}
	}
	// A rebase that is still running may use its own exec lines.
	if kept.Len() < len(now.content) && s.thorough {
		s.replace(path, now.with(kept.String()), "removed the exec lines from "+path)
	}
}

// undoEntries takes the entries that run code out of a changed config file, and leaves the rest.
func (s *survey) undoEntries(path, gitDir string, old, now file) {
	entries, err := gitdir.ParseConfig(now.content)
	if err != nil || !now.whole || !now.mode.IsRegular() {
		s.undo(path, old, now)
		return
	}
	previous, _ := gitdir.ParseConfig(old.content)
	var kept strings.Builder
	var keys []string
	at := 0
	for _, entry := range entries {
		if !s.isRisky(entry, gitDir) || contains(previous, entry) || !old.exists && s.isCopied(entry) {
			continue
		}
		keys = append(keys, entry.Key())
		kept.WriteString(strings.TrimRight(now.content[at:entry.Start], " \t"))
		at = entry.End
		displaced := slices.IndexFunc(previous, func(e gitdir.Entry) bool {
			return e.Key() == entry.Key() && !contains(entries, e)
		})
		if displaced >= 0 {
			e := previous[displaced]
			kept.WriteString("\t" + strings.TrimSuffix(old.content[e.Start:e.End], "\n") + "\n")
			previous = slices.Delete(previous, displaced, displaced+1)
		} else if !strings.HasSuffix(kept.String(), "\n") {
			kept.WriteString("\n")
		}
	}
	if keys != nil {
		kept.WriteString(now.content[at:])
		s.replace(path, now.with(kept.String()), "undid "+strings.Join(keys, ", ")+" in "+path)
	}
}

func (s *survey) isRisky(entry gitdir.Entry, gitDir string) bool {
	if entry.Key() == "core.worktree" { // The user's next checkout would write there.
		return gitDir == "" || !s.inProjects(gitdir.From(gitDir, entry.Value))
	}
	return entry.RunsCode()
}

func contains(entries []gitdir.Entry, entry gitdir.Entry) bool {
	return slices.ContainsFunc(entries, func(e gitdir.Entry) bool {
		return e.Key() == entry.Key() && e.Value == entry.Value
	})
}

// isCopied reports whether an entry of a new config is one that the user has elsewhere, as
// in a repository that was moved. A relative path in it would now lead to other files.
func (s *survey) isCopied(entry gitdir.Entry) bool {
	isFollowed := entry.Name == "hookspath" || entry.Name == "path"
	if entry.Name == "worktree" || strings.Contains(entry.Value, "/") && !isFollowed {
		return false
	}
	for path, f := range s.before.files {
		if filepath.Base(path) == "config" {
			if entries, _ := gitdir.ParseConfig(f.content); contains(entries, entry) {
				return true
			}
		}
	}
	return false
}
