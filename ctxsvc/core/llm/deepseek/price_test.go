package deepseek

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
)

func TestOffPeakIsHalfPrice(t *testing.T) {
	for moment, want := range map[string]float64{
		"2027-01-04T01:00:00Z":      2,
		"2027-01-04T04:00:00Z":      1,
		"2027-01-04T17:59:00+08:00": 2,
		"2027-01-03T02:00:00Z":      1,
	} {
		at, err := time.Parse(time.RFC3339, moment)
		require.NoError(t, err)
		assert.Equal(t, want, priceAt(llm.Price{Input: 2}, at).Input, moment)
	}
}
