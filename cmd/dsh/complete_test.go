package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/dshtest"
)

func TestCompletions(t *testing.T) {
	w := dshtest.NewWorld(t, nil)
	dshtest.WriteFile(t, filepath.Join(w.Home, "profiles", "homework", "profile.yml"), "bundles: [base]")
	dshtest.WriteFile(t, filepath.Join(w.Home, "profiles", "h$(touch x)", "profile.yml"), "bundles: [base]")
	configOutput(t, w.Headless("--session-id", "notes", "hello"))
	for typed, want := range map[string][]string{
		"--profile h":            {"headless", "homework"},
		"config disable tool-r":  {"tool-result-pruner", "tool-read-image", "tool-ralph"},
		"config set tool-ralph ": {},
		"session show n":         {"notes"},
		"tool call gr":           {"grep"},
	} {
		offered, _, _ := strings.Cut(configOutput(t, w.Run(strings.Split("__complete "+typed, " ")...)), ":")
		assert.ElementsMatch(t, want, strings.Fields(offered), typed)
	}
	assert.Contains(t, configOutput(t, w.Run("completion", "bash")), "__start_dsh")
}
