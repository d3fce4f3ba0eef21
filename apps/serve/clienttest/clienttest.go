// Package clienttest plays the client of a real dsh process, frame by frame.
package clienttest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/internal/jsonx"
)

// Object is a JSON object.
type Object = map[string]any

// Frame is a message from dsh.
type Frame Object

// Get follows a path such as "params.update.content.0.text", giving nil if it breaks off.
func (f Frame) Get(path string) any {
	var value any = Object(f)
	for step := range strings.SplitSeq(path, ".") {
		var index int
		list, _ := value.([]any)
		if _, err := fmt.Sscan(step, &index); err == nil && index < len(list) {
			value = list[index]
		} else {
			object, _ := value.(Object)
			value = object[step]
		}
	}
	return value
}

// Text is Get for a string.
func (f Frame) Text(path string) string {
	text, _ := f.Get(path).(string)
	return text
}

// JSON is Get, encoded.
func (f Frame) JSON(path string) string { return string(jsonx.Must(f.Get(path))) }

// Client reads only when it is told to.
type Client struct {
	*dshtest.Process
	In, Out *os.File
	Seen    []Frame
	// Check, if set, sees each frame, and the method of the request that it answers.
	Check func(frame Frame, answers string)

	t       testing.TB
	lines   *bufio.Reader
	methods []string
}

// Start runs dsh with these arguments.
func Start(t testing.TB, w *dshtest.World, args ...string) *Client {
	stdin, in, err := os.Pipe()
	require.NoError(t, err)
	defer stdin.Close()
	out, stdout, err := os.Pipe()
	require.NoError(t, err)
	defer stdout.Close()
	t.Cleanup(func() { in.Close(); out.Close() })
	cmd := w.Command(args...)
	cmd.Stdin, cmd.Stdout = stdin, stdout
	return &Client{Process: w.Launch(cmd), In: in, Out: out, t: t, lines: bufio.NewReader(out)}
}

// Write sends a message.
func (c *Client) Write(message Object) {
	message["jsonrpc"] = "2.0"
	_, err := c.In.Write(append(jsonx.Must(message), '\n'))
	require.NoError(c.t, err)
}

// Send sends a request and returns its id.
func (c *Client) Send(method string, params any) int {
	c.methods = append(c.methods, method)
	c.Write(Object{"id": len(c.methods), "method": method, "params": params})
	return len(c.methods)
}

// Until reads up to the next frame that has the value at the path.
func (c *Client) Until(path string, value any) Frame {
	c.t.Helper()
	return c.read(func(f Frame) bool { return f.Get(path) == value })
}

// Response returns the answer to a request.
func (c *Client) Response(id int) Frame {
	c.t.Helper()
	answers := func(f Frame) bool { return f["id"] == float64(id) && f["method"] == nil }
	for _, frame := range c.Seen {
		if answers(frame) {
			return frame
		}
	}
	return c.read(answers)
}

// Call is Send and then Response.
func (c *Client) Call(method string, params any) Frame {
	c.t.Helper()
	return c.Response(c.Send(method, params))
}

// All returns the frames so far that have the value at the path.
func (c *Client) All(path string, value any) (frames []Frame) {
	for _, frame := range c.Seen {
		if frame.Get(path) == value {
			frames = append(frames, frame)
		}
	}
	return frames
}

func (c *Client) read(last func(Frame) bool) Frame {
	c.t.Helper()
	require.NoError(c.t, c.Out.SetReadDeadline(time.Now().Add(dshtest.Timeout)))
	for {
		line, err := c.lines.ReadBytes('\n')
		require.NoError(c.t, err, "the last frames were %.3000s", jsonx.Must(c.Seen[max(0, len(c.Seen)-3):]))
		var frame Frame
		require.NoError(c.t, json.Unmarshal(line, &frame), "stdout is for frames, and had %q", line)
		answers := ""
		if id, ok := frame["id"].(float64); ok && frame["method"] == nil {
			answers = c.methods[int(id)-1]
		}
		if c.Check != nil {
			c.Check(frame, answers)
		}
		if c.Seen = append(c.Seen, frame); last(frame) {
			return frame
		}
	}
}

// Peers returns a directory that has the scripts of apps/acp/testdata/peers and can
// import the packages of its package.json. It skips the test if they are not installed.
func Peers(t testing.TB) string {
	modules := os.Getenv("DSH_TEST_NODE_MODULES")
	if modules == "" {
		t.Skip("set DSH_TEST_NODE_MODULES to the node_modules of apps/acp/testdata/peers/package.json")
	}
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join(dshtest.Root(t), "apps", "acp", "testdata", "peers"))))
	require.NoError(t, os.Symlink(modules, filepath.Join(dir, "node_modules")))
	return dir
}

// RunPeer runs one of those scripts as the client of dsh, and returns the JSON that it prints.
func RunPeer(t testing.TB, w *dshtest.World, script string) (report Frame) {
	cmd := exec.Command("node", filepath.Join(Peers(t), script), dshtest.Binary(t))
	cmd.Dir, cmd.Env = w.Cwd, w.Env
	p := w.Launch(cmd)
	require.Zero(t, p.Exit())
	require.NoError(t, json.Unmarshal([]byte(p.Output()), &report))
	return report
}
