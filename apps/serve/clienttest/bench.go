package clienttest

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
)

// BenchReplies runs a benchmark against a model that answers in one chunk, and
// against one that answers in many.
func BenchReplies(b *testing.B, run func(*testing.B, *dshtest.World)) {
	for _, chunks := range []int{1, 10_000} {
		b.Run(fmt.Sprint(chunks, " chunks"), func(b *testing.B) {
			stream := strings.Repeat(`data: {"choices": [{"delta": {"content": "word "}}]}`+"\n\n", chunks) +
				`data: {"choices": [{"delta": {}, "finish_reason": "stop"}]}` + "\n\ndata: [DONE]\n\n"
			model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				w.Header().Set("Content-Type", "text/event-stream")
				_, _ = io.WriteString(w, stream)
			}))
			defer model.Close()
			w := dshtest.NewWorld(b, nil)
			w.Env = append(w.Env, "DEEPSEEK_BASE_URL="+model.URL)
			run(b, w)
		})
	}
}

// SkipTo passes over frames, without decoding them, up to one that holds text.
func (c *Client) SkipTo(text string) {
	for {
		line, err := c.lines.ReadString('\n')
		require.NoError(c.t, err)
		if strings.Contains(line, text) {
			return
		}
	}
}

// ReportCPU ends dsh and reports its processor time, its start included, for each iteration.
func (c *Client) ReportCPU(b *testing.B) {
	require.NoError(b, c.In.Close())
	require.Zero(b, c.Exit())
	used := c.ProcessState.UserTime() + c.ProcessState.SystemTime()
	b.ReportMetric(used.Seconds()*1000/float64(b.N), "dsh-cpu-ms/op")
}
