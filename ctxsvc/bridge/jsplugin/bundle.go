package jsplugin

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/evanw/esbuild/pkg/api"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/internal/text"
)

const (
	// starterName is the module that imports the entry and hands it over.
	starterName = "<start>"
	// ownDir is where a script finds its package's files. lib/node/places.js serves it.
	ownDir = "/~plugin"

	emptySourceMap = "\n//# sourceMappingURL=data:application/json;base64,e30="

	maxProblems = 5
)

// build is one run of esbuild, whose callbacks are concurrent.
type build struct {
	project

	mu        sync.Mutex
	sources   map[string]bool
	wantsNode bool // A dependency asked for a module of Node's that dsh lacks.
}

func (p project) bundle() (code []byte, sources []string, _ error) {
	entry, err := filepath.Rel(p.root, p.entry)
	if err != nil {
		return nil, nil, err
	}
	b := &build{project: p, sources: map[string]bool{}}
	result := b.run(entry, false)
	if b.wantsNode { // Many packages have a second build, for browsers and workers, that needs less.
		if second := b.run(entry, true); len(second.Errors) == 0 {
			result = second
		}
	}
	h := header{Entry: entry, Version: p.manifest.Version, Description: p.manifest.Description}
	var body string
	for _, file := range result.OutputFiles {
		if strings.HasSuffix(file.Path, ".map") {
			h.Map = file.Contents
		} else {
			body = string(file.Contents)
		}
	}
	if strings.Contains(body, ownDir) {
		h.Files = p.assets()
	}
	for name := range h.Files {
		b.sources[filepath.Join(p.root, name)] = true
	}
	if IsProject(p.root) {
		b.sources[filepath.Join(p.root, packageFile)] = true
	}
	sources = slices.Sorted(maps.Keys(b.sources))
	if len(result.Errors) > 0 {
		return nil, sources, explain(result.Errors)
	}
	if body, err = link(body, &origins{raw: h.Map}); err != nil {
		return nil, sources, err
	}
	return h.join(body), sources, nil
}

func (b *build) run(entry string, forBrowser bool) api.BuildResult {
	quote := func(s string) string { return string(jsonx.Must(s)) }
	file := path.Join(ownDir, entry)
	meta := map[string]string{"url": "file://" + file, "filename": file, "dirname": path.Dir(file)}
	options := api.BuildOptions{
		Stdin: &api.StdinOptions{
			Contents:   "import * as plugin from " + quote("./"+entry) + "\n__dshLoaded(plugin)",
			ResolveDir: b.root, Sourcefile: starterName,
		},
		AbsWorkingDir: b.root, Outfile: "bundle.js", Bundle: true, Format: api.FormatESModule,
		Platform: api.PlatformNeutral, MainFields: []string{"main", "module"}, Conditions: []string{"node"},
		Sourcemap: api.SourceMapExternal, SourcesContent: api.SourcesContentExclude,
		LegalComments: api.LegalCommentsEndOfFile, LogLevel: api.LogLevelSilent,
		TsconfigRaw: "{}", // A tsconfig.json could name any file on the machine.
		Loader:      map[string]api.Loader{".md": api.LoaderText, ".css": api.LoaderText, ".module.css": api.LoaderText},
		Define: map[string]string{
			"import.meta": "__dshMeta", "__filename": quote(file), "__dirname": quote(path.Dir(file)),
		},
		Supported: map[string]bool{
			"async-generator": false, "using": false, "decorators": false, "dynamic-import": false,
			"import-attributes": false, "import-assertions": false, "hashbang": false,
			// These become calls of RegExp, so that only the code that uses one fails.
			"regexp-set-notation": false, "regexp-match-indices": false,
		},
		Plugins: []api.Plugin{{Name: "dsh", Setup: b.setUp}},
	}
	for name, value := range meta {
		options.Define["import.meta."+name] = quote(value)
	}
	for _, name := range missingGlobals() {
		options.Define[name] = missingMark + name
	}
	if forBrowser {
		options.Platform, options.MainFields, options.Conditions = api.PlatformBrowser, nil, []string{"worker"}
	}
	return api.Build(options)
}

func (b *build) setUp(plugin api.PluginBuild) {
	plugin.OnResolve(api.OnResolveOptions{Filter: `^[^./#]`}, func(args api.OnResolveArgs) (api.OnResolveResult, error) {
		if args.PluginData != nil { // It is the question below, which is for esbuild to answer.
			return api.OnResolveResult{}, nil
		}
		return b.resolve(args, func() bool {
			asked := api.ResolveOptions{Importer: args.Importer, ResolveDir: args.ResolveDir, Kind: args.Kind, PluginData: true}
			return len(plugin.Resolve(args.Path, asked).Errors) == 0
		}), nil
	})
	plugin.OnLoad(api.OnLoadOptions{Filter: `.`, Namespace: "file"}, b.load)
}

// resolve keeps out of the bundle what the worker supplies, and what is missing but may never be needed.
func (b *build) resolve(args api.OnResolveArgs, installed func() bool) api.OnResolveResult {
	name := strings.TrimPrefix(args.Path, "node:")
	external := api.OnResolveResult{Path: externalMark + args.Path, External: true}
	_, supplied := suppliedModules()[name]
	inDependency := strings.Contains(strings.TrimPrefix(args.Importer, b.root), "/node_modules/")
	if inDependency && isNodeModule(args.Path) && (isSuppliedInPart(name) || !supplied && !installed()) {
		b.mu.Lock()
		b.wantsNode = true
		b.mu.Unlock()
	}
	switch {
	case supplied && (path.Base(name) != "schemastery" || !installed()):
		return external
	case installed():
		return api.OnResolveResult{}
	case strings.HasPrefix(name, "@deepseek-ai/"):
		return external // Many are imported only for their types. The worker refuses any use.
	case inDependency && args.Kind != api.ResolveJSImportStatement:
		return external
	case args.Kind == api.ResolveJSDynamicImport && !isNodeModule(args.Path) && !b.manifest.dependsOn(args.Path):
		return external // It is an option that the user may have installed.
	}
	return api.OnResolveResult{} // esbuild reports it, unless the script catches the failure.
}

func (b *build) load(args api.OnLoadArgs) (api.OnLoadResult, error) {
	if !b.mayImport(args.Path) {
		return api.OnLoadResult{}, fmt.Errorf("a plugin cannot import a hidden file, or one outside %s", b.root)
	}
	b.mu.Lock()
	b.sources[args.Path] = true
	b.mu.Unlock()
	data, err := readSource(args.Path)
	contents := string(data)
	code := []string{"", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"}
	isCode := slices.Contains(code, filepath.Ext(args.Path))
	if isCode && args.With["type"] == "" && strings.Contains(contents, "sourceMappingURL") {
		contents += emptySourceMap // The last one counts, and the file's own could name any file.
	}
	return api.OnLoadResult{Contents: &contents, Loader: api.LoaderDefault}, err
}

func explain(problems []api.Message) (err error) {
	for _, problem := range problems[:min(len(problems), maxProblems)] {
		message := problem.Text
		if name, ok := strings.CutPrefix(message, `Could not resolve "`); ok && name[0] != '.' && name[0] != '/' {
			name, _, _ = strings.Cut(name, `"`)
			message = "the package " + name + " is not installed: add it to package.json, and run npm install"
			if isNodeModule(name) {
				message = "dsh has no module " + name + " for plugins"
			}
		}
		if at := problem.Location; at != nil && at.File != starterName {
			column := len([]rune(at.LineText[:min(at.Column, len(at.LineText))])) + 1
			message = fmt.Sprintf("%s:%d:%d: %s", at.File, at.Line, column, message)
		}
		err = errors.Join(err, errors.New(text.Clip(message, 500)))
	}
	return err
}
