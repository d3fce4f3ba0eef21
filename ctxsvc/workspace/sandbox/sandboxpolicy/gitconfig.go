package sandboxpolicy

import (
	"bytes"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// gitRedactor also makes the includes of a config absolute, since its copy lies elsewhere.
func gitRedactor(path string) func([]byte) []byte {
	return func(content []byte) []byte {
		isSecret := func(name string) bool { return endsInAny(name, "token password smtppass authorization") }
		redacted := blank(content, isSecret)
		if bytes.Equal(redacted, content) {
			return content
		}
		dir := strings.ReplaceAll(filepath.Dir(path), "$", "$$")
		relative := regexp.MustCompile(`(?im)^([ \t]*path[ \t]*=[ \t]*"?)([^\s/~"%])`)
		redacted = relative.ReplaceAll(redacted, []byte("${1}"+dir+"/${2}"))
		return regexp.MustCompile(`(gitdir(?:/i)?:)\./`).ReplaceAll(redacted, []byte("${1}"+dir+"/"))
	}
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
		includes += `path = "` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(path) + "\"\n"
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
