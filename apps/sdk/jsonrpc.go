package sdk

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/internal/jsonx"
)

const (
	maxFrameBytes = 16 << 20
	shutdown      = "shutdown" // the method after which nothing is read

	codeUnknownMethod = -32601
	codeFailed        = -32603
)

type object = map[string]any

type request struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"` // absent or null if no response is wanted
	Method  *string         `json:"method"`
	Params  json.RawMessage `json:"params"`
}

type handler func(method string, params json.RawMessage) (object, error)

type unknownMethod string

func (m unknownMethod) Error() string { return fmt.Sprintf("there is no method %.80q", string(m)) }

// answerRequests handles one at a time, so prompts are queued in the order they were sent.
func answerRequests(in io.Reader, out *output, call handler) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxFrameBytes)
	for lines.Scan() {
		r, err := jsonx.Decode[request](lines.Bytes())
		if err != nil || r.Version != "2.0" || r.Method == nil {
			continue // The protocol ignores malformed lines.
		}
		result, err := call(*r.Method, r.Params)
		out.answer(response(r.ID, result, err))
		if *r.Method == shutdown {
			return nil
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("the client sent a line of more than %d MiB", maxFrameBytes>>20)
	}
	return lines.Err()
}

func response(id json.RawMessage, result object, err error) object {
	if id == nil || string(id) == "null" {
		return nil
	}
	if err == nil {
		return object{"id": id, "result": result}
	}
	code := codeFailed
	if _, unknown := errors.AsType[unknownMethod](err); unknown {
		code = codeUnknownMethod
	}
	return object{"id": id, "error": object{"code": code, "message": apps.Explain(err).Error()}}
}
