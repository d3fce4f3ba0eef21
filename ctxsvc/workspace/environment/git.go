package environment

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/internal/text"
)

// operations lists the files that git keeps while each is unfinished.
var operations = []struct{ file, name string }{
	{"rebase-merge", "rebase"},
	{"rebase-apply/applying", "git am"},
	{"rebase-apply", "rebase"},
	{"MERGE_HEAD", "merge"},
	{"CHERRY_PICK_HEAD", "cherry-pick"},
	{"REVERT_HEAD", "revert"},
	{"BISECT_LOG", "bisect"},
}

// git describes the repository that holds cwd. Which files have changed is left out, since
// finding them takes time in step with the repository, and can run filters that its config names.
func (r reader) git(ctx context.Context, cwd string) string {
	top := fs.ProjectRoot(ctx, r.files, cwd, ".git")
	gitDir := filepath.Join(top, ".git")
	info, err := r.files.Stat(ctx, gitDir)
	if err != nil {
		return "not a repository"
	}
	if !info.IsDir { // A linked worktree or a submodule names its directory in a file.
		gitDir = fs.Abs(top, strings.TrimPrefix(r.read(ctx, gitDir), "gitdir: "))
	}
	state := "a repository"
	if top != cwd {
		state += fmt.Sprintf(" at %q", top)
	}
	state += position(r.read(ctx, filepath.Join(gitDir, "HEAD")))
	var unfinished string
	for _, operation := range operations {
		if r.exists(ctx, filepath.Join(gitDir, operation.file)) {
			unfinished = ", with an unfinished " + operation.name
			break
		}
	}
	return state + unfinished + ". It may have uncommitted changes: git status shows them."
}

// position words the content of HEAD, or gives "" if that says nothing.
func position(head string) string {
	const inReftable, shortestHash = ".invalid", 40
	if branch, ok := strings.CutPrefix(head, "ref: refs/heads/"); ok && branch != inReftable {
		return fmt.Sprintf(", on branch %q", text.Line(branch, maxNameChars))
	}
	if len(head) >= shortestHash && strings.Trim(head, "0123456789abcdef") == "" {
		return ", detached at " + head[:12]
	}
	return ""
}
