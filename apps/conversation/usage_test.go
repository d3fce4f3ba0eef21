package conversation_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/apps/conversation"
	"github.com/dsh-go/dsh/ctxsvc/core/cost"
	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

func TestUsageIncludesSubagents(t *testing.T) {
	_, ctl := boot(t, modeltest.Steps(modeltest.Say("hello")))
	conv := open(t, ctl, conversation.Target{Mode: conversation.Create})
	run(t, conv, "hi")
	own := status(ctl, conv.ID()).Usage
	require.NotNil(t, own.Cost)

	charge := func(usage llm.Usage) llm.Usage {
		require.NoError(t, cost.Delegated.Append(conv.Agent().Session(), cost.Charge{Usage: &usage}))
		return status(ctl, conv.ID()).Usage
	}
	total := charge(llm.Usage{InputTokens: 7, Cost: new(2.0)})
	assert.Equal(t, own.Total()+7, total.Total())
	assert.InDelta(t, *own.Cost+2, *total.Cost, 1e-9)
	assert.Nil(t, charge(llm.Usage{InputTokens: 1}).Cost)
}
