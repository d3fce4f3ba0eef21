package project

import (
	"path"
	"regexp"
	"strings"
	"sync"
)

var (
	// scriptPath matches what JavaScript or Ruby imports, and a script that a shell reads or has run.
	scriptPath = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?:from|import|require|require_relative)[ (]*["'](\.{0,2}/?[\pL\pN_./-]+)["']` +
			`|(?m)(?:^|[\s;&|(])(?:\.|source|(?:ba|z)?sh|python[\d.]*|node|bun|tsx|ruby) +(?:-\S+ +)*` +
			`(?:"?\$(?:\([^)\n]*\)|\{[^}\n]*\}|\w+))?["']*([\pL\pN_./-]+\.(?:[cm]?[jt]s|py|rb|sh|bash))\b`)
	})
	comment      = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?m)^[ \t]*(?:#|//|\* ).*`) })
	pythonImport = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^[ \t]*(?:from +([\pL\pN_.]+) +)?import +(\([^)]*\)|[\pL\pN_., ]+)`)
	})
)

// importsOf guesses the files that a script loads. Most of the guesses name no file, and one
// that comes to exist later changes the script's hash, as a module that shadows another must.
func importsOf(script, source string) (files []string) {
	dir := path.Dir(script)
	for _, match := range scriptPath().FindAllStringSubmatch(comment().ReplaceAllString(source, ""), -1) {
		name := match[1] + match[2]
		files = append(files, path.Join(dir, name), path.Join(".", name))
		if match[1] != "" {
			for ending := range strings.FieldsSeq(".js .mjs .cjs .ts .tsx .rb /index.js /index.ts") {
				files = append(files, path.Join(dir, strings.TrimSuffix(name, ".js"))+ending)
			}
		}
	}
	if path.Ext(script) != ".py" && !strings.Contains(firstLine(source), "python") {
		return files
	}
	for _, match := range pythonImport().FindAllStringSubmatch(source, -1) {
		from := strings.TrimLeft(match[1], ".")
		start := dir + strings.Repeat("/..", max(len(match[1])-len(from)-1, 0))
		for name := range strings.FieldsSeq(strings.NewReplacer("(", " ", ")", " ", ",", " ").Replace(match[2])) {
			module := strings.ReplaceAll(from+"."+name, ".", "/")
			for ; module != "." && module != "/"; module = path.Dir(module) {
				for _, base := range []string{start, "."} {
					files = append(files, path.Join(base, module)+".py", path.Join(base, module, "__init__.py"))
				}
			}
		}
	}
	return files
}

// ModuleFiles lists the files that python -m may run for a module.
func ModuleFiles(module string) []string {
	module = strings.ReplaceAll(module, ".", "/")
	return []string{module + ".py", module + "/__main__.py", module + "/__init__.py"}
}

func firstLine(source string) string {
	line, _, _ := strings.Cut(source, "\n")
	return line
}
