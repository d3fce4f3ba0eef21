package sandboxpolicy

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/runtime/compose"
)

// mixedFile has settings that builds need, and may hold a password too. If it does,
// it is hidden, and commands get a copy without the password.
type mixedFile struct {
	path   string
	redact func([]byte) []byte
	// variable leads a tool to the copy, if that cannot be put in the file's place.
	variable, prefix string
	// isOwnWork marks a file that people keep in a repository.
	isOwnWork bool
	// gitDepth is 1 for a global git config, and one more for each include.
	gitDepth int
}

func (s *service) mixedFiles() (files []mixedFile) {
	add := func(list string, file mixedFile) {
		for _, file.path = range s.expand(list) {
			files = append(files, file)
		}
	}
	registry := func(list, variable, prefix string) {
		add(list, mixedFile{redact: withoutLogins, variable: variable, prefix: prefix})
	}
	registry(".npmrc", "NPM_CONFIG_USERCONFIG", "")
	registry("$NPM_CONFIG_USERCONFIG", "NPM_CONFIG_USERCONFIG", "")
	registry(".pip/pip.conf config:pip/pip.conf", "PIP_CONFIG_FILE", "")
	registry("$PIP_CONFIG_FILE", "PIP_CONFIG_FILE", "")
	registry("config:uv/uv.toml", "UV_CONFIG_FILE", "")
	registry(".m2/settings.xml", "MAVEN_ARGS", strings.TrimLeft(s.info.Env.Get("MAVEN_ARGS")+" --settings=", " "))
	registry("config:pnpm/rc config:pnpm/auth.ini Library/Preferences/pnpm/rc", "", "")
	add(".yarnrc.yml .bunfig.toml config:.bunfig.toml .gradle/gradle.properties", mixedFile{redact: withoutSecretValues})
	for _, path := range s.globalGitConfigs() {
		files = append(files, gitConfig(path, 1))
	}
	add(`.bashrc .bash_profile .profile .zshrc .zshenv .zprofile config:fish/config.fish config:fish/fish_variables`,
		mixedFile{redact: withoutSecretValues, isOwnWork: true})
	own, shared := compose.Profile{Name: s.info.Profile, Home: s.info.Home}.UserFiles()
	for _, path := range []string{own, shared, s.info.HomePath("plugins.lock")} {
		files = append(files, mixedFile{path: path, redact: withoutSecretValues, isOwnWork: true})
	}
	return files
}

// logins matches npm's tokens, Maven's passwords and headers, and the user of an address.
// A reference to a variable is no secret.
var logins = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?im)^.*\b(?:_authToken|_auth|_password|key)"?\s*=[ \t]*"?[^$\s"].*$` +
		`|<(?:password|passphrase)>\s*[^$\s](?s:.*?)</(?:password|passphrase)>|<httpHeaders>(?s:.*?)</httpHeaders>` +
		`|(://)[^/\s$<>"']+@`)
})

func withoutLogins(content []byte) []byte { return logins().ReplaceAll(content, []byte("$1")) }

// assignment matches a name and its literal value in a shell, YAML, TOML or properties file, or the
// login in an address. The first group is the name, if there is one, and the last that matches is the value.
var assignment = sync.OnceValue(func() *regexp.Regexp {
	const named = `(?:set +-[gUx]+ +(\w+) +|([A-Za-z_][\w.-]*)"?[ \t]*[=:][ \t]*)`
	const value = `(?:'([^'\n]{8,})'|"([^"$\x60\n\\]{8,})"` +
		`|(?i:(?:basic|bearer|token) )?([^\s"'$~(\x60{!,][^\s"'$,;&)|<>\x60]{7,}))`
	return regexp.MustCompile(named + value + `|https?://([^/\s$<>"'@]{8,})@|://[^/\s:@]*:([^/\s$<>"'@]+)@`)
})

// withoutSecretValues blanks the values whose names would keep them out of a command's environment.
func withoutSecretValues(content []byte) []byte { return blank(content, isSecretName) }

func blank(content []byte, isSecret func(name string) bool) []byte {
	redacted := bytes.Clone(content)
	for at := 0; at < len(content); {
		match := assignment().FindSubmatchIndex(content[at:])
		if match == nil {
			break
		}
		groups := slices.DeleteFunc(match[2:], func(offset int) bool { return offset < 0 })
		name, from, to := content[at+groups[0]:at+groups[1]], at+groups[len(groups)-2], at+groups[len(groups)-1]
		isPath := content[from] == '/' && exists(string(content[from:to]))
		if isNamed := len(groups) > 2; isNamed && (isPath || !isSecret(string(name))) {
			at += groups[1] // Its value may hold an address, or another assignment.
			continue
		}
		copy(redacted[from:to], bytes.Repeat([]byte("x"), to-from))
		at = to
	}
	return redacted
}

// isSecretName passes over the names of what only says where a secret is, or which to use.
func isSecretName(name string) bool {
	const harmless = "env file path dir id helper store name command type prefix askpass truststorepassword"
	return !endsInAny(name, harmless) && (endsInAny(name, "npmauthident") || launch.IsSecretName(name))
}

func endsInAny(name, endings string) bool {
	lower := strings.ToLower(name)
	isEnding := func(ending string) bool { return strings.HasSuffix(lower, ending) }
	return slices.ContainsFunc(strings.Fields(endings), isEnding)
}

// redaction is what came of one version of a file.
type redaction struct {
	content    []byte
	copy       string
	hasSecrets bool
}

// redacted returns the path of a copy without the secrets, which is empty if none can be made.
func (s *service) redacted(file mixedFile, content []byte, includesSecrets bool) (copied string, hasSecrets bool) {
	if known, ok := s.redactions.Load(file.path); ok {
		if r := known.(redaction); bytes.Equal(r.content, content) && (!r.hasSecrets || exists(r.copy)) {
			return r.copy, r.hasSecrets
		}
	}
	r, clean := redaction{content: content}, file.redact(content)
	if r.hasSecrets = includesSecrets || !bytes.Equal(clean, content); r.hasSecrets {
		var err error
		if r.copy, err = s.publish(file.path, clean); err != nil {
			r.copy = ""
		}
	}
	s.redactions.Store(file.path, r)
	return r.copy, r.hasSecrets
}

// publish saves a file where commands can read it and cannot change it.
func (s *service) publish(original string, content []byte) (string, error) {
	sum := sha256.Sum256(content)
	path := s.info.HomePath("cache", "redacted", fmt.Sprintf("%x-%s", sum[:8], filepath.Base(original)))
	if exists(path) {
		return path, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, renameio.WriteFile(path, content, 0o600)
}
