package sandboxpolicy

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/gitdir"
)

func gitConfig(path string, depth int) mixedFile {
	isSecret := func(name string) bool { return endsInAny(name, "token password smtppass authorization") }
	redact := func(content []byte) []byte { return blank(content, isSecret) }
	return mixedFile{path: path, redact: redact, isOwnWork: true, gitDepth: depth}
}

// relocateIncludes makes the includes of a config absolute, since its copy lies elsewhere.
// Those that have secrets lead to their own copies.
func (h hider) relocateIncludes(file mixedFile, content []byte) (_ []byte, includesSecrets bool) {
	dir := filepath.Dir(file.path)
	entries, _ := gitdir.ParseConfig(string(content)) // Git refuses the file at the same place.
	for _, entry := range slices.Backward(entries) {
		isGitsOwn := strings.HasPrefix(entry.Value, "%(") && !strings.HasPrefix(entry.Value, "%(prefix)//")
		if !entry.IsInclude() || entry.Value == "" || isGitsOwn || file.gitDepth > gitdir.MaxIncludeDepth {
			continue
		}
		included := gitdir.Expand(h.user().home, dir, entry.Value)
		if copied := h.substitute(gitConfig(included, file.gitDepth+1)); copied != "" {
			included, includesSecrets = copied, true
		}
		content = slices.Concat(content[:entry.Start], []byte(includeLine(included)), content[entry.End:])
	}
	for _, condition := range []string{"gitdir:", "gitdir/i:"} {
		content = bytes.ReplaceAll(content, []byte(condition+"./"), []byte(condition+dir+"/"))
	}
	return content, includesSecrets
}

func includeLine(path string) string {
	return `path = "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + "\"\n"
}

// nameGitConfigs points the copies of git's global files at one that includes them all, since
// the variable for a copy takes the place of every one.
func (s *service) nameGitConfigs(v *survey, policy *sandbox.Policy) {
	if len(policy.Substitutes) == 0 {
		return
	}
	includes, last := "[include]\n", -1
	for _, path := range s.user().gitConfigs {
		target, _ := v.follow(path)
		at := slices.IndexFunc(policy.Substitutes, func(c sandbox.Substitute) bool { return c.Path == target })
		if at >= 0 {
			path, last = policy.Substitutes[at].Copy, at
		}
		includes += includeLine(path)
	}
	if last < 0 {
		return
	}
	if all, err := s.publish("gitconfig", []byte(includes)); err == nil {
		policy.Substitutes[last].Variable, policy.Substitutes[last].Value = "GIT_CONFIG_GLOBAL", all
	}
}

// globalGitConfigs lists the files in the order in which git reads them.
func (s *service) globalGitConfigs() []string {
	if own := s.expand("$GIT_CONFIG_GLOBAL"); own != nil {
		return own
	}
	xdg := s.expand("$XDG_CONFIG_HOME/git/config")
	if xdg == nil {
		xdg = s.expand(".config/git/config")
	}
	return append(xdg, s.expand(".gitconfig")...)
}
