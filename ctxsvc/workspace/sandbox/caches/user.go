package caches

import (
	"cmp"
	"encoding/xml"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
	"github.com/dsh-go/dsh/internal/text"
)

// user is where the user's own tools keep things.
type user struct {
	env                        map[string]string
	cache                      string
	goPath, goModules, goProxy string
	npm, cargo, maven, gradle  string
}

func findUser(env map[string]string) user {
	inHome := func(path string) string { return filepath.Join(env["HOME"], path) }
	cache, config := cmp.Or(env["XDG_CACHE_HOME"], inHome(".cache")), cmp.Or(env["XDG_CONFIG_HOME"], inHome(".config"))
	if runtime.GOOS == "darwin" {
		config = inHome("Library/Application Support")
	}
	goFile := readAssignments(cmp.Or(env["GOENV"], filepath.Join(config, "go", "env")))
	goEnv := func(name string) string { return cmp.Or(env[name], goFile[name]) }
	goPath := filepath.SplitList(cmp.Or(goEnv("GOPATH"), inHome("go")))[0]
	npmCache := cmp.Or(env["npm_config_cache"], env["NPM_CONFIG_CACHE"], readAssignments(inHome(".npmrc"))["cache"])
	variables := strings.NewReplacer("${HOME}", env["HOME"], "${user.home}", env["HOME"])
	expand := func(path string) string {
		path, _ = fs.ExpandHome(env["HOME"], variables.Replace(path)) // Without a home there is no such cache.
		return path
	}
	maven := mavenRepository(env["MAVEN_OPTS"], inHome(".m2/settings.xml"))
	return user{
		env:       env,
		cache:     cache,
		goPath:    goPath,
		goModules: cmp.Or(goEnv("GOMODCACHE"), filepath.Join(goPath, "pkg", "mod")),
		goProxy:   goEnv("GOPROXY"),
		npm:       expand(cmp.Or(npmCache, "~/.npm")),
		cargo:     cmp.Or(env["CARGO_HOME"], inHome(".cargo")),
		maven:     expand(cmp.Or(maven, "~/.m2/repository")),
		gradle:    cmp.Or(env["GRADLE_USER_HOME"], inHome(".gradle")),
	}
}

// readAssignments reads lines of name=value. A file that cannot be read has none.
func readAssignments(path string) map[string]string {
	data, _ := text.ReadFile(path)
	values := map[string]string{}
	for line := range strings.Lines(string(data)) {
		name, value, _ := strings.Cut(line, "=")
		values[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	return values
}

// mavenRepository returns the local repository that the user has chosen, or "".
func mavenRepository(options, settingsFile string) string {
	for option := range strings.FieldsSeq(options) {
		if dir, ok := strings.CutPrefix(option, "-Dmaven.repo.local="); ok {
			return dir
		}
	}
	var settings struct {
		Dir string `xml:"localRepository"`
	}
	data, _ := text.ReadFile(settingsFile)
	_ = xml.Unmarshal(data, &settings) // Maven will say what is wrong with the file
	return strings.TrimSpace(settings.Dir)
}
