package launch

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Source is where a variable's value came from.
type Source string

// The sources, strongest first.
const (
	FromProcess    Source = "process"
	FromProjectEnv Source = "project-env"
	FromUserEnv    Source = "user-env"
)

// Env is a snapshot of the environment and the two .env files.
type Env struct {
	vars           map[string]variable
	withoutSecrets func() map[string]string
	marked         sync.Map // the names that were used as credentials
}

type variable struct {
	value  string
	source Source
	own    string // This is the value that it would have without the project's file.
}

// ReadEnv layers the inherited environment over .env in cwd, over .env in home.
// A file that cannot be read is passed to warn. A line that would decide what code
// runs or where requests go is ignored, since a cloned repository may hold it.
func ReadEnv(inherited []string, cwd, home string, warn func(error)) *Env {
	env := &Env{vars: map[string]variable{}}
	env.withoutSecrets = sync.OnceValue(env.removeSecrets)
	for _, layer := range []struct {
		dir    string
		source Source
	}{{home, FromUserEnv}, {cwd, FromProjectEnv}} {
		path := filepath.Join(layer.dir, ".env")
		values, err := readDotEnv(path)
		if err != nil {
			warn(err)
		}
		if len(values) == 0 {
			continue
		}
		banned := regexp.MustCompile(startupOnly)
		for _, name := range slices.Sorted(maps.Keys(values)) {
			switch {
			case !banned.MatchString(name):
				env.set(name, values[name], layer.source)
			// The other lines of a project's file are meant for the project.
			case layer.source == FromUserEnv, strings.HasPrefix(name, "DSH_"), strings.HasPrefix(name, "DEEPSEEK_"):
				warn(fmt.Errorf("%s: %s is ignored, because only the shell that starts dsh may set it", path, name))
			}
		}
	}
	for _, entry := range inherited {
		name, value, _ := strings.Cut(entry, "=")
		env.set(name, value, FromProcess)
	}
	return env
}

// set never lets an empty value hide a weaker layer's.
func (e *Env) set(name, value string, source Source) {
	if value != "" || e.vars[name].value == "" {
		e.vars[name] = variable{value, source, e.vars[name].own}
	}
	if value != "" && source != FromProjectEnv {
		e.vars[name] = variable{value, source, value}
	}
}

const startupOnly = `(?i)^((DSH|XDG|DYLD|BASH_FUNC|GIT_CONFIG)_.*|DEEPSEEK_(SEARCH_)?BASE_URL` +
	`|AZURE_OPENAI_ENDPOINT|PATH|HOME|USERPROFILE|SHELL|TMPDIR` +
	`|EDITOR|VISUAL|PAGER|BROWSER|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE` +
	`|LD_(PRELOAD|LIBRARY_PATH|AUDIT)|BASH_ENV|ENV|SHELLOPTS|BASHOPTS` +
	`|NODE_(OPTIONS|PATH|EXTRA_CA_CERTS|TLS_REJECT_UNAUTHORIZED)` +
	`|PYTHON(PATH|HOME|STARTUP)|PERL5?(OPT|LIB)|RUBY(OPT|LIB)|_?(JDK_)?JAVA_(TOOL_)?OPTIONS|CLASSPATH` +
	`|GIT_(SSH|SSH_COMMAND|ASKPASS|PAGER|EDITOR|SEQUENCE_EDITOR|EXTERNAL_DIFF|CONFIG|EXEC_PATH|PROXY_COMMAND)` +
	`|SSH_ASKPASS)$`

// Lookup returns a variable's value and source; the source is empty if it is unset.
func (e *Env) Lookup(name string) (string, Source) {
	v := e.vars[name]
	return v.value, v.source
}

// Get returns a variable's value, or "".
func (e *Env) Get(name string) string { return e.vars[name].value }

// GetOwn is [Env.Get] without the project's .env. It is for a name such as OPENAI_BASE_URL,
// which a project may use for itself but which must not decide where dsh sends requests.
func (e *Env) GetOwn(name string) string { return e.vars[name].own }

// All returns the variables, or only those from the given sources.
func (e *Env) All(sources ...Source) map[string]string {
	all := make(map[string]string, len(e.vars))
	for name, v := range e.vars {
		if len(sources) == 0 || slices.Contains(sources, v.source) {
			all[name] = v.value
		}
	}
	return all
}
