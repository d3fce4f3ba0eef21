package mcpjson

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/mcp"
	"github.com/dsh-go/dsh/ctxsvc/workspace/project"
)

// server is an entry of the file. Its variables are not expanded, so no secret is shown or stored.
type server struct {
	Type     string            `json:"type"`
	Command  string            `json:"command"`
	Args     []string          `json:"args"`
	Env      map[string]string `json:"env"`
	URL      string            `json:"url"`
	Headers  map[string]string `json:"headers"`
	Disabled bool              `json:"disabled"`
}

type servers map[string]server

func parse(path, content string) (reading project.Reading, _ error) {
	var file struct {
		Servers servers `json:"mcpServers"`
	}
	if err := project.DecodeJSON(path, content, &file); err != nil {
		return reading, err
	}
	if file.Servers == nil {
		return reading, fmt.Errorf(`%s: its servers belong in an object named "mcpServers"`, path)
	}
	maps.DeleteFunc(file.Servers, func(_ string, s server) bool { return s.Disabled })
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		s := file.Servers[name]
		reading.Lines = append(reading.Lines, s.describe(name)...)
		reading.Programs = append(reading.Programs, s.programs()...)
	}
	reading.Value, reading.WithImports = file.Servers, reading.Programs
	return reading, nil
}

// programs lists the command, and the arguments that look like scripts. Data, such as a database, may change.
func (s server) programs() []string {
	if s.Command == "" {
		return nil
	}
	script := regexp.MustCompile(`\.([cm]?[jt]s|py|rb|sh|bash|go|php|pl|jar)$`)
	inRoot := regexp.MustCompile(`^\$\{(CLAUDE_PROJECT_DIR|PWD)(:-[^}]*)?\}`)
	var words []string
	for i, word := range slices.Concat([]string{s.Command}, s.Args) {
		if i == 0 || script.MatchString(word) {
			words = append(words, inRoot.ReplaceAllString(word, "."))
		}
	}
	if at := slices.Index(s.Args, "-m"); at >= 0 && at+1 < len(s.Args) {
		words = append(words, project.ModuleFiles(s.Args[at+1])...)
	}
	if slices.Contains([]string{"npm", "pnpm", "yarn", "bun"}, s.Command) {
		words = append(words, "package.json")
	}
	return words
}

func (s server) describe(name string) []string {
	words := []string{name + ":"}
	for _, word := range slices.Concat([]string{s.Command}, s.Args, []string{s.URL}) {
		if strings.ContainsAny(word, ` "`) {
			word = strconv.Quote(word)
		}
		if word != "" {
			words = append(words, word)
		}
	}
	lines := []string{strings.Join(words, " ")}
	for _, key := range slices.Sorted(maps.Keys(s.Env)) {
		lines = append(lines, "  "+key+"="+s.Env[key])
	}
	for _, key := range slices.Sorted(maps.Keys(s.Headers)) {
		lines = append(lines, "  "+key+": "+s.Headers[key])
	}
	return lines
}

// serverName makes a name that a tool's can hold. Other scripts become a checksum, which keeps them apart.
func serverName(name string) string {
	checksum := func(run string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(run))) }
	name = regexp.MustCompile(`[^[:ascii:]]+`).ReplaceAllStringFunc(name, checksum)
	return fmt.Sprintf("%.32s", regexp.MustCompile(`[^\w-]`).ReplaceAllString(name, "_"))
}

// config expands the variables. A project's .env gives none, since nobody has trusted it.
func (s server) config(name, root string, env *launch.Env) (mcp.Config, error) {
	var unset []string
	reference := regexp.MustCompile(`\$\{(\w+)(:-([^}]*))?\}`)
	expand := func(value string) string {
		return reference.ReplaceAllStringFunc(value, func(found string) string {
			parts := reference.FindStringSubmatch(found)
			if parts[1] == "CLAUDE_PROJECT_DIR" || parts[1] == "PWD" {
				return root
			}
			if env.GetOwn(parts[1]) == "" && parts[2] == "" {
				unset = append(unset, parts[1])
			}
			return cmp.Or(env.GetOwn(parts[1]), parts[3])
		})
	}
	expandAll := func(values map[string]string) map[string]string {
		expanded := map[string]string{}
		for key, value := range values {
			expanded[key] = expand(value)
		}
		return expanded
	}
	config := mcp.Defaults()
	config.ServerName = serverName(name)
	config.Command, config.URL = expand(s.Command), expand(s.URL)
	config.Env, config.Headers = expandAll(s.Env), expandAll(s.Headers)
	for _, arg := range s.Args {
		config.Args = append(config.Args, expand(arg))
	}
	switch config.Transport = s.Type; {
	case s.Type == "http", s.Type == "" && s.URL != "":
		config.Transport = mcp.StreamableHTTP
	case s.Type == "", s.Type == mcp.Stdio:
		config.Transport, config.Cwd = mcp.Stdio, root
	}
	if len(unset) > 0 {
		slices.Sort(unset)
		return config, errors.New("set " + strings.Join(slices.Compact(unset), ", ") + " in your shell or ~/.dsh/.env")
	}
	return config, config.Validate()
}
