package schema_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/runtime/schema"
)

func TestLookalikesAreFoundAtAnyDepth(t *testing.T) {
	s, err := schema.Compile([]byte(`{"type":"object","properties":{"task":{},"-a":{},"-A":{},"env":{"type":"object"},
		"steps":{"type":"array","items":{"oneOf":[{"type":"object","properties":{"run":{}}},{"type":"object","properties":{"id":{},"Run":{}}}]}}}}`))
	require.NoError(t, err)
	for value, path := range map[string]string{
		`{"task":1,"TASK":2}`:       "TASK",
		`{"\u0054ask":1}`:           "Task",
		`{"ta\u017f\u212a":1}`:      "ta\u017f\u212a", // a long s and the Kelvin sign
		`{"steps":[{},{"ID":"x"}]}`: "steps[1].ID",
	} {
		assert.ErrorContains(t, s.Lookalikes([]byte(value)), path+" is not a known key")
	}
	for _, value := range []string{`{"-a":1,"-A":2,"ta_sk":3}`, `{"env":{"PATH":1,"path":2,"TASK":3}}`, `{"steps":[{"run":1,"Run":2}]}`, `[{"TASK":1}]`, `{`} {
		assert.NoError(t, s.Lookalikes([]byte(value)), value)
	}
}

func TestLookalikesAreFoundThroughReferences(t *testing.T) {
	s := schema.CompileLenient([]byte(`{"anyOf": [{"$ref": "#"}, {"additionalProperties": {"$ref": "#/$defs/step"}}],
		"$defs": {"step": {"allOf": [{"properties": {"run": {}}}]}}}`))
	assert.ErrorContains(t, s.Lookalikes([]byte(`{"a": {"RUN": 1}}`)), "a.RUN is not a known key")
}
