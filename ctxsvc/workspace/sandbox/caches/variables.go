package caches

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/internal/text"
)

const pnpmImport = "clone-or-copy"

// variables points each tool at its part of the cache.
func (c *cache) variables(command string, policy sandbox.Policy) map[string]string {
	env := map[string]string{
		"XDG_CACHE_HOME":        "xdg",
		"GOCACHE":               "go-build",
		"GOMODCACHE":            goModules,
		"GOPATH":                "go", // It holds the state of the checksum database.
		"npm_config_cache":      "npm",
		"pnpm_config_store_dir": "pnpm/store",
		"pnpm_config_cache_dir": "pnpm/cache",
		"pnpm_config_state_dir": "pnpm/state",
		"YARN_GLOBAL_FOLDER":    "yarn",
		"BUN_INSTALL_CACHE_DIR": "bun",
		"DENO_DIR":              "deno",
		"CARGO_HOME":            "cargo",
		"PIP_CACHE_DIR":         "pip",
		"UV_CACHE_DIR":          "uv",
		"UV_TOOL_DIR":           "uv-tools",
		"MAVEN_USER_HOME":       "maven",
		"GRADLE_USER_HOME":      "gradle",
		"CCACHE_DIR":            "ccache",
	}
	// These have a default that works, which the user may have changed to a place that commands cannot write.
	const movable = "CARGO_TARGET_DIR YARN_CACHE_FOLDER COREPACK_HOME POETRY_CACHE_DIR PRE_COMMIT_HOME"
	for name := range strings.FieldsSeq(movable) {
		if dir := c.user.env[name]; filepath.IsAbs(dir) && !policy.CanWrite(dir) {
			env[name] = strings.ToLower(name)
		}
	}
	for name, dir := range env {
		env[name] = filepath.Join(c.dir, dir)
	}

	// Before version 11 pnpm reads only npm's variables, and npm warns of those that it does not know.
	if strings.Contains(command, "pnpm") || exists(filepath.Join(c.workspace, "pnpm-lock.yaml")) {
		env["npm_config_store_dir"] = env["pnpm_config_store_dir"]
		env["npm_config_package_import_method"] = pnpmImport
	}
	// Only in CI does pnpm replace, without asking, a node_modules that came from another store.
	if c.hasUsersPnpmModules() {
		for _, prefix := range []string{"npm_config_", "pnpm_config_"} {
			env[prefix+"ci"], env[prefix+"frozen_lockfile"] = "true", "false"
		}
	}
	// A hard link cannot be made from one mount to another, and elsewhere the sandbox would only break it again.
	env["UV_LINK_MODE"], env["pnpm_config_package_import_method"] = "copy", pnpmImport
	// With a proxy to ask, the user's downloads must not come first: their newest would pass for @latest.
	if c.user.goProxy == "off" {
		downloads := url.URL{Scheme: "file", Path: filepath.Join(c.user.goModules, "cache", "download")}
		env["GOPROXY"] = downloads.String() + ",off"
	}
	// The mvn script splits this at spaces, and has no way to quote one.
	if !strings.Contains(c.dir+c.user.maven, " ") {
		env["MAVEN_OPTS"] = strings.TrimSpace(c.user.env["MAVEN_OPTS"] +
			" -Dmaven.repo.local=" + filepath.Join(c.dir, mavenArtifacts) + " -Dmaven.repo.local.tail=" + c.user.maven)
	}
	if shared := filepath.Join(c.user.gradle, "caches"); exists(filepath.Join(shared, "modules-2")) {
		env["GRADLE_RO_DEP_CACHE"] = shared
	}
	return env
}

func (c *cache) hasUsersPnpmModules() bool {
	state, err := readRegular(filepath.Join(c.workspace, "node_modules", ".modules.yaml"))
	return err == nil && !bytes.Contains(state, []byte(c.dir))
}

// readRegular reads a file that a command may have replaced with a pipe, which would never end.
func readRegular(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a regular file", path)
	}
	return text.Read(file)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
