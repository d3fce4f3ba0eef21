package plugin_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/runtime/plugin"
)

func TestAKeyWithNoValueKeepsItsDefault(t *testing.T) {
	type server struct {
		Host string `json:"host"`
		Port int    `json:"port,omitzero"`
	}
	type config struct {
		Name    string   `json:"name,omitzero"`
		Main    server   `json:"main,omitzero"`
		Mirrors []server `json:"mirrors,omitzero"`
	}
	defaults := config{Name: "default", Main: server{"a", 1}}
	got, err := plugin.Overlay(defaults, []byte(`{"name": null, "main": {"host": "null", "port": null}, "mirrors": [{"host": "b", "port": null}]}`))
	require.NoError(t, err)
	assert.Equal(t, config{"default", server{"null", 1}, []server{{Host: "b"}}}, got)

	_, err = plugin.Overlay(defaults, []byte(`{"main": {"host": null}}`))
	require.ErrorContains(t, err, "main.host is required")
	_, err = plugin.Overlay(defaults, []byte(`{"mirrors": [null]}`))
	require.ErrorContains(t, err, "mirrors[0] must be of type object")
}
