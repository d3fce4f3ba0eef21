package jsplugin

import (
	"embed"
	"slices"
	"strings"
)

//go:generate ./lib/vendored/update

// lib holds the worker's JavaScript, as CommonJS modules. Each is compiled when it is first needed.
//
//go:embed lib/*.js lib/node/*.js lib/harness/*.js lib/vendored/*.js
var lib embed.FS

// Declarations are the TypeScript types of what a script can import. They need those of the host API beside them.
//
//go:embed dsh.d.ts
var Declarations string

// suppliedModules maps what a script may import to a module of lib, and after # to a member of that.
func suppliedModules() map[string]string {
	return map[string]string{
		"assert":          "node/assert",
		"assert/strict":   "node/assert#strict",
		"buffer":          "node/buffer",
		"child_process":   "node/child_process",
		"crypto":          "node/crypto",
		"events":          "vendored/events",
		"fs":              "node/fs",
		"fs/promises":     "node/fs#promises",
		"http":            "node/http#http",
		"https":           "node/http#https",
		"module":          "node/system#module",
		"net":             "node/system#net",
		"os":              "node/system#os",
		"path":            "node/path",
		"path/posix":      "node/path",
		"perf_hooks":      "node/system#perfHooks",
		"process":         "node/system#process",
		"querystring":     "node/url#querystring",
		"readline":        "node/readline",
		"stream":          "node/stream",
		"stream/promises": "node/stream#promises",
		"stream/web":      "vendored/streams",
		"string_decoder":  "node/buffer#stringDecoder",
		"test":            "testing",
		"timers":          "node/system#timers",
		"timers/promises": "node/system#timersPromises",
		"url":             "node/url",
		"util":            "node/util",
		"util/types":      "node/util#types",
		"zlib":            "node/zlib",

		"@deepseek-ai/cordis":                 "harness/cordis",
		"@deepseek-ai/dsh-credentials":        "harness/helpers#credentials",
		"@deepseek-ai/dsh-home-paths":         "harness/helpers#homePaths",
		"@deepseek-ai/dsh-launch-environment": "harness/helpers#launchEnvironment",
		"@deepseek-ai/dsh-fs":                 "harness/helpers#fs",
		"@deepseek-ai/dsh-web":                "harness/helpers#web",
		"@deepseek-ai/dsh-llm":                "harness/helpers#llm",
		"@deepseek-ai/dsh-session":            "harness/helpers#session",
		"@deepseek-ai/dsh-timeout":            "harness/helpers#timeout",
		"@deepseek-ai/dsh-settings":           "harness/helpers#settings",
		"@deepseek-ai/dsh-tools":              "harness/tools",
		"@deepseek-ai/schemastery":            "harness/schemastery",
		"cordis":                              "harness/cordis",
		"schemastery":                         "vendored/schemastery",
		"undici":                              "undici",
		"dsh:test":                            "testing",
	}
}

// isSuppliedInPart reports whether a library is better off with its build for browsers than with this module.
func isSuppliedInPart(name string) bool {
	return slices.Contains([]string{"child_process", "http", "https", "net", "readline", "stream"}, name)
}

// isNodeModule reports whether Node has a module of this name.
func isNodeModule(name string) bool {
	const all = "assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel " +
		"dns domain events fs http http2 https inspector module net os path perf_hooks process punycode querystring " +
		"readline repl stream string_decoder timers tls tty url util v8 vm wasi worker_threads zlib"
	first, _, _ := strings.Cut(name, "/")
	return strings.HasPrefix(name, "node:") || slices.Contains(strings.Fields(all), first)
}

// missingGlobals are those of Node's that dsh lacks, and that a script is refused for using.
func missingGlobals() []string {
	return []string{
		"Atomics", "BroadcastChannel", "CompressionStream", "DecompressionStream", "EventSource",
		"MessageChannel", "WebAssembly", "WebSocket",
	}
}
