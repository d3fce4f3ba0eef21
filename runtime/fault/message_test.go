package fault_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/runtime/fault"
)

func TestMessageOf(t *testing.T) {
	const code fault.Code = "NO_ROW"
	err := code.Errorf("no row %q in %d", "a", 2)
	assert.Equal(t, []string{"a", "2"}, fault.MessageOf(err).Params)
	assert.Equal(t, fault.Message{Code: code, Text: `saving: no row "a" in 2`},
		fault.MessageOf(fmt.Errorf("saving: %w", err)), "a translation would lose what was added")
	assert.Equal(t, fault.Code("STOPPED"), fault.MessageOf(context.Canceled).Code)
	assert.Equal(t, code.Messagef("asking: %s", "it took too long"),
		fault.MessageOf(code.Errorf("asking: %w", context.DeadlineExceeded)))
}
