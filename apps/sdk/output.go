package sdk

import (
	"io"
	"sync"

	"github.com/dsh-go/dsh/internal/jsonx"
)

// output writes frames to the client. It ignores a failure, which ends the connection.
type output struct {
	to io.Writer

	mu      sync.Mutex
	holding bool
	held    [][]byte
}

func frame(message object) []byte {
	message["jsonrpc"] = "2.0"
	return append(jsonx.Must(message), '\n')
}

func (o *output) notify(method string, params object) {
	line := frame(object{"method": method, "params": params})
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.holding {
		o.held = append(o.held, line)
		return
	}
	_, _ = o.to.Write(line)
}

// hold keeps notifications back until the request that is being handled has been answered.
func (o *output) hold() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.holding = true
}

// answer ends a request. The response is nil if the client wants none.
func (o *output) answer(response object) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if response != nil {
		_, _ = o.to.Write(frame(response))
	}
	for _, line := range o.held {
		_, _ = o.to.Write(line)
	}
	o.holding, o.held = false, nil
}
