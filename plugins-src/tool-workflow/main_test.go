package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/runtime/fault"
)

func TestMetaReachesTheEngineAsItIsAndAScriptMayBeEmpty(t *testing.T) {
	const meta = `{"name":"n","description":"","colour":1}`
	planned, err := plan(t.Context(), arguments{Meta: []byte(meta), Script: new("")})
	require.NoError(t, err)
	assert.Equal(t, []string{meta, "n"}, []string{string(planned.Meta), planned.Label})

	for says, args := range map[string]arguments{"meta is required": {Script: new("1")}, "script is required": {Meta: []byte(meta)}} {
		_, err := plan(t.Context(), args)
		require.ErrorIs(t, err, fault.Code("INVALID_ARGS"))
		assert.ErrorContains(t, err, says)
	}
}
