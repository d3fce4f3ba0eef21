package caches

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// The parts of a cache that both variables and links name.
const (
	goModules      = "go/pkg/mod"
	mavenArtifacts = "maven/repository"
)

// lockFiles maps the name of a lock file to what links the downloads that it lists.
var lockFiles = map[string]func(*linker, []byte){
	"go.sum":            (*linker).linkGoModules,
	"go.work.sum":       (*linker).linkGoModules,
	"package-lock.json": (*linker).linkNpmPackages,
	"Cargo.lock":        (*linker).linkCrates,
	"pom.xml":           (*linker).linkMavenArtifacts,
}

// linkSetup links the settings and the installed programs that tools would lose by the move.
func (l *linker) linkSetup(workspace string) {
	// Cargo also reads each .cargo above the project, and would apply the same flags twice.
	if dir := l.user.cargo; filepath.Base(dir) != ".cargo" || !sandbox.Within(workspace, filepath.Dir(dir)) {
		l.link("cargo", dir, "config.toml")
		l.link("cargo", dir, "config")
	}
	l.link("cargo", l.user.cargo, "credentials.toml")
	l.linkMatches("go", l.user.goPath, "bin/*")
	l.linkMatches("gradle", l.user.gradle, "gradle.properties", "init.*")
	l.note(l.root.Mkdir("xdg", 0o700)) // Some tools expect it to be there.
	l.linkMatches("xdg", l.user.cache, "ms-playwright/*-*", "Cypress/*", "pypoetry/virtualenvs/*",
		"huggingface/hub/models--*", "node/corepack/v1/*/*")
}

func (l *linker) linkGoModules(sums []byte) {
	capital := regexp.MustCompile(`[A-Z]`)
	for line := range strings.Lines(strings.ToLower(capital.ReplaceAllString(string(sums), "!$0"))) {
		fields := strings.Fields(line)
		if len(fields) != 3 {
			continue
		}
		extensions := []string{".zip", ".info"}
		version, isModFile := strings.CutSuffix(fields[1], "/go.mod")
		if isModFile {
			extensions = []string{".mod"}
		}
		for _, extension := range extensions {
			l.link(goModules, l.user.goModules, path.Join("cache/download", fields[0], "@v", version+extension))
		}
	}
}

// linkNpmPackages needs no index: npm looks for a locked package by its digest.
func (l *linker) linkNpmPackages(lock []byte) {
	for _, match := range regexp.MustCompile(`"(sha1|sha512)-([\w+/=]{28,})"`).FindAllStringSubmatch(string(lock), -1) {
		if digest, err := base64.StdEncoding.DecodeString(match[2]); err == nil {
			name := hex.EncodeToString(digest)
			l.link("npm", l.user.npm, path.Join("_cacache/content-v2", match[1], name[:2], name[2:4], name[4:]))
		}
	}
}

func (l *linker) linkCrates(lock []byte) {
	const entry = `name = "([\w-]+)"\s+version = "([^"]+)"\s+source`
	crates := regexp.MustCompile(entry).FindAllStringSubmatch(string(lock), -1)
	for _, index := range glob(l.user.cargo, "registry/index/*") {
		l.copyNewer("cargo", l.user.cargo, path.Join(index, "config.json"))
		for _, crate := range crates {
			name, version := crate[1], crate[2]
			l.copyNewer("cargo", l.user.cargo, path.Join(index, ".cache", indexPath(strings.ToLower(name))))
			l.link("cargo", l.user.cargo, path.Join("registry/cache", path.Base(index), name+"-"+version+".crate"))
		}
	}
}

// indexPath is where a registry's index has a crate.
func indexPath(name string) string {
	switch len(name) {
	case 1:
		return "1/" + name
	case 2:
		return "2/" + name
	case 3:
		return "3/" + name[:1] + "/" + name
	}
	return name[:2] + "/" + name[2:4] + "/" + name
}

// linkMavenArtifacts serves Maven before 3.9, which cannot read a second local repository. With no
// lock file to go by, it links every release that was downloaded, since Maven never rewrites one.
func (l *linker) linkMavenArtifacts([]byte) {
	if l.mavenDone {
		return
	}
	l.mavenDone = true
	repository := os.DirFS(l.user.maven)
	l.note(fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil: // What cannot be read is downloaded.
		case entry.IsDir():
			origins, _ := fs.ReadFile(repository, path.Join(name, "_remote.repositories"))
			if installed := bytes.Contains(origins, []byte(">=")); installed || strings.HasSuffix(name, "-SNAPSHOT") {
				return fs.SkipDir
			}
		case slices.Contains([]string{".jar", ".pom"}, path.Ext(name)):
			l.link(mavenArtifacts, l.user.maven, name)
		}
		return nil
	}))
}
