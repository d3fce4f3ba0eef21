package launch

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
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
type Env struct{ vars map[string]variable }

type variable struct {
	value  string
	source Source
}

// ReadEnv layers the inherited environment over .env in cwd, over .env in home.
// A file that cannot be read is passed to warn. One that sets a variable which
// decides what code runs or where requests go is an error, since a cloned
// repository may hold it.
func ReadEnv(inherited []string, cwd, home string, warn func(error)) (*Env, error) {
	env := &Env{map[string]variable{}}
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
			if banned.MatchString(name) {
				return nil, fmt.Errorf("%s sets %s, which only the shell that starts dsh may set: remove it from the file and export it there", path, name)
			}
			env.set(name, values[name], layer.source)
		}
	}
	for _, entry := range inherited {
		name, value, _ := strings.Cut(entry, "=")
		env.set(name, value, FromProcess)
	}
	return env, nil
}

// set never lets an empty value hide a weaker layer's.
func (e *Env) set(name, value string, source Source) {
	if value != "" || e.vars[name].value == "" {
		e.vars[name] = variable{value, source}
	}
}

const startupOnly = `(?i)^((DSH|XDG|DYLD|BASH_FUNC|GIT_CONFIG)_.*|DEEPSEEK_(SEARCH_)?BASE_URL|PATH|HOME|USERPROFILE|SHELL|TMPDIR` +
	`|EDITOR|VISUAL|PAGER|BROWSER|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE` +
	`|LD_(PRELOAD|LIBRARY_PATH|AUDIT)|BASH_ENV|ENV|SHELLOPTS|BASHOPTS|NODE_(OPTIONS|PATH|EXTRA_CA_CERTS|TLS_REJECT_UNAUTHORIZED)` +
	`|PYTHON(PATH|HOME|STARTUP)|PERL5?(OPT|LIB)|RUBY(OPT|LIB)|_?(JDK_)?JAVA_(TOOL_)?OPTIONS|CLASSPATH` +
	`|GIT_(SSH|SSH_COMMAND|ASKPASS|PAGER|EDITOR|SEQUENCE_EDITOR|EXTERNAL_DIFF|CONFIG|EXEC_PATH|PROXY_COMMAND)|SSH_ASKPASS)$`

// Lookup returns a variable's value and source; the source is empty if it is unset.
func (e *Env) Lookup(name string) (string, Source) {
	v := e.vars[name]
	return v.value, v.source
}

// Get returns a variable's value, or "".
func (e *Env) Get(name string) string { return e.vars[name].value }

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
