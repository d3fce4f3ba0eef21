package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
	"github.com/dsh-go/dsh/runtime/plugin"
)

// greetAda is a model that calls the tool, and then answers with its result.
func greetAda(r *modeltest.Request) modeltest.Reply {
	if r.Step() == 0 {
		return modeltest.Use("greet", arguments{Name: "Ada"})
	}
	return modeltest.Say(r.LastResult())
}

func TestThePlugin(t *testing.T) {
	tree := dshtest.Boot(t, dshtest.Options{Plugins: []plugin.Definition{greeter()}, Model: greetAda})
	tree.Ask(tree.Agent(), "Greet Ada.")
	requests := tree.Model.Requests()
	require.Len(t, requests, 2)
	assert.Equal(t, "Hello, Ada!", requests[1].LastResult())
}

func TestTheProgram(t *testing.T) {
	w := dshtest.NewWorld(t, greetAda)
	w.Program = dshtest.Program(t, "./examples/mydsh")
	for patch, want := range map[string]string{
		"":                                       "Hello, Ada!",
		"- {id: greeter, config: {word: Howdy}}": "Howdy, Ada!",
		"- {id: greeter, disabled: true}":        "no tool named",
		"- insert: [{id: mine, name: greeter, config: {word: Hi}}]": "Hi, Ada!",
	} {
		dshtest.WriteFile(t, filepath.Join(w.Home, "cordis.patch.yml"), patch)
		p := w.Headless("Greet Ada.")
		require.Zero(t, p.Exit(), p.Errors())
		assert.Contains(t, p.Output(), want)
	}
}
