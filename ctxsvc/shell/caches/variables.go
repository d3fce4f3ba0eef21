package caches

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/sandbox"
)

// variables points each tool at its part of the cache.
func (c *cache) variables(command string, policy sandbox.Policy) map[string]string {
	env := map[string]string{
		"XDG_CACHE_HOME":        "xdg",
		"GOCACHE":               "go-build",
		"GOMODCACHE":            goModules,
		"GOPATH":                "go", // which holds the state of the checksum database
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
	for _, name := range []string{"CARGO_TARGET_DIR", "YARN_CACHE_FOLDER", "COREPACK_HOME", "POETRY_CACHE_DIR", "PRE_COMMIT_HOME"} {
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
		env["npm_config_confirm_modules_purge"] = "false"
	}
	// pnpm would ask before it replaces a node_modules that came from the user's store.
	env["pnpm_config_confirm_modules_purge"] = "false"
	// A hard link cannot be made from one mount to another, and uv would warn of that each time.
	env["UV_LINK_MODE"] = "copy"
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

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
