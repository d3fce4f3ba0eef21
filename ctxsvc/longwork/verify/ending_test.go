package verify_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/dsh-go/dsh/ctxsvc/longwork/verify"
	"github.com/dsh-go/dsh/ctxsvc/wire"
	"github.com/dsh-go/dsh/runtime/fault"
)

func TestEndingsHaveCodes(t *testing.T) {
	for _, want := range []fault.Message{
		{Code: "CHECK_EXITED", Params: []string{"2"}, Text: "exit code 2"},
		{Code: "CHECK_KILLED", Params: []string{"SIGKILL"}, Text: "killed by SIGKILL"},
		{Code: "CHECK_TIMED_OUT", Params: []string{"500"}, Text: "timed out after 500 ms"},
		{Text: "something else"},
	} {
		assert.Equal(t, want, verify.Ending(&wire.Check{Ending: want.Text}))
	}
}
