package turns

import (
	"errors"

	"github.com/dsh-go/dsh/ctxsvc/core/llm"
	"github.com/dsh-go/dsh/ctxsvc/core/llm/transport"
	"github.com/dsh-go/dsh/internal/jsonx"
	"github.com/dsh-go/dsh/runtime/fault"
)

// Refused is the code of a request that the model declined to answer.
const Refused fault.Code = "REFUSAL"

// Events passes each event of a reply to handle, decoded and as it came. The reply is
// whole if, and only if, handle has given it a finish reason by the end of the stream.
func Events[E any](reply *transport.Reply, handle func(event *E, data []byte) (last bool, err error)) error {
	err := reply.Events(func(data []byte) (bool, error) {
		var event E
		if err := jsonx.Unmarshal(data, &event); err != nil {
			return false, llm.MalformedResponse.Errorf("the model sent an event that is not of its protocol: %s", data)
		}
		return handle(&event, data)
	})
	switch {
	case err != nil && !errors.Is(err, llm.StreamClosed):
		return err
	case reply.FinishReason == "":
		return llm.StreamClosed.Errorf("the model's reply ended before its last event")
	}
	return nil
}
