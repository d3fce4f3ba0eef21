package tools_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/tools"
	"github.com/dsh-go/dsh/runtime/cordis"
)

func TestNoPolicySeesANameInAnotherCase(t *testing.T) {
	tree, _ := boot(t, double("double"))
	require.NoError(t, tools.PreExecute.On(tree.Context, func(context.Context, *tools.Call, cordis.Next[tools.Decision]) (tools.Decision, error) {
		return tools.Decision{Deny: true}, nil
	}))
	assert.ErrorIs(t, tree.Call(nil, "double", `{"n": 2}`).Err, tools.Denied)
	assert.ErrorIs(t, tree.Call(nil, "double", `{"n": 2, "N": 9}`).Err, tools.InvalidArgs)
}
