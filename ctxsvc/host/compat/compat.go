// Package compat lists the config keys of DeepSeek Harness that mean nothing to dsh, and
// drops them, so that patches and settings written for it still load.
package compat

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// ignored holds paths by the name of a plugin, which is also that of its settings. A * stands
// for each item of a list or map. docs/migrating.md gives the reasons.
var ignored = map[string][]string{
	"fs-sandbox":   {"cwd"},
	"llm-deepseek": {"models.*.name", "models.*.description"},
	"llm-openai":   {"providers.*.models.*.name", "providers.*.models.*.description"},
	"skill":        {"collectCacheMaxEntries"},
	"skill-filesystem": {
		"watch", "watchFollowSymlinks", "watchMaxProjects", "watchPollIntervalMs", "watchStabilityThresholdMs",
		"watchUsePolling",
	},
	"tool-fs":        {"readStreamMinSize"},
	"tool-fs-search": {"graceMs", "stderrMaxBytes", "searchMetaMaxBytes"},
}

// Accept returns the same plugins, made to accept the keys that are ignored.
func Accept(definitions []plugin.Definition) []plugin.Definition {
	accepting := slices.Clone(definitions)
	for i, definition := range definitions {
		accepting[i].Configure = func(config json.RawMessage) (func(*cordis.Context) error, error) {
			return definition.Configure(Strip(definition.Name, config))
		}
	}
	return accepting
}

// Strip returns the config of a plugin without the keys that are ignored.
func Strip(name string, config json.RawMessage) json.RawMessage {
	if len(config) == 0 {
		return config
	}
	for _, path := range ignored[name] {
		config = without(config, path)
	}
	return config
}

// without leaves a value of the wrong shape as it is, for the plugin to refuse.
func without(value json.RawMessage, path string) json.RawMessage {
	step, rest, isNested := strings.Cut(path, ".")
	if list, err := jsonx.Decode[[]json.RawMessage](value); err == nil && list != nil && step == "*" {
		for i, item := range list {
			list[i] = without(item, rest)
		}
		return jsonx.Must(list)
	}
	object, err := jsonx.Decode[map[string]json.RawMessage](value)
	if err != nil || object == nil {
		return value
	}
	for key, item := range object {
		switch {
		case step != key && step != "*":
		case isNested:
			object[key] = without(item, rest)
		default:
			delete(object, key)
		}
	}
	return jsonx.Must(object)
}
