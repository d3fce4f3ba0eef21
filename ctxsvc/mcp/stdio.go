package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
)

const (
	maxMessageBytes = 16 << 20
	// farewell is how long a server gets to end its session.
	farewell = time.Second
	// echoGrace is how long a garbled answer waits for a sound one, since it may be only a log of that.
	echoGrace = 500 * time.Millisecond
	// lineageVariable names the servers that a process runs within. Without it, a
	// patch whose server is dsh mcp, which reads the same patch, would never stop.
	lineageVariable = "MCP_SERVER_LINEAGE"
)

func errTooLarge() error {
	return fmt.Errorf("it sent a message larger than the limit of %d MiB", maxMessageBytes>>20)
}

// program is the stdio transport. Unlike the SDK's it passes over the banners and
// logs that servers print among their messages, and gives up on a write that a
// hung server does not take.
type program struct {
	server *server
	link   *link

	conn     *subprocess.Conn
	incoming chan jsonrpc.Message
	ended    chan struct{}   // It is closed when the last message has been read.
	chatter  subprocess.Tail // what it printed besides messages
	writing  sync.Mutex
}

func (p *program) Connect(ctx context.Context) (_ sdk.Connection, err error) {
	s := p.server
	programs, ok := subprocess.Key.Get(s.c)
	if !ok {
		return nil, errors.New("this profile has no subprocess service")
	}
	lineage := strings.Fields(s.info.Env.All(launch.FromProcess)[lineageVariable])
	if slices.Contains(lineage, s.ServerName) {
		return nil, errors.New("this process was itself started as that server")
	}
	env := map[string]string{lineageVariable: strings.Join(append(lineage, s.ServerName), " ")}
	maps.Copy(env, s.Env)
	dir := s.Cwd
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(s.info.Cwd, dir)
	}
	p.chatter.Limit = 1000
	p.conn, err = subprocess.Dial(ctx, programs, subprocess.Spec{
		Argv: append([]string{s.Command}, s.Args...), Dir: dir, Env: env, Stderr: &p.chatter, Grace: farewell})
	if err != nil {
		return nil, err
	}
	p.incoming, p.ended = make(chan jsonrpc.Message), make(chan struct{})
	go p.listen()
	return p, nil
}

func (p *program) listen() {
	defer close(p.ended)
	lines := bufio.NewScanner(p.conn)
	lines.Buffer(nil, maxMessageBytes)
	for lines.Scan() {
		line := bytes.Clone(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF"))) // as .NET writes before its first
		if message, err := jsonrpc.DecodeMessage(keepVerbatim(line)); err == nil {
			p.incoming <- message
			continue
		}
		fmt.Fprintf(&p.chatter, "%s\n", line)
		if failure := garbledAnswer(line); failure != nil {
			time.AfterFunc(echoGrace, func() { p.deliver(failure) })
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		p.link.end(errTooLarge())
	} else {
		p.link.end(p.postmortem())
	}
}

// deliver passes on an answer, which the SDK drops if the call has had one.
func (p *program) deliver(answer *jsonrpc.Response) {
	select {
	case p.incoming <- answer:
	case <-p.ended:
	}
}

func (p *program) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-p.incoming:
		return message, nil
	case <-p.ended:
		return nil, context.Cause(p.link.life)
	}
}

func (p *program) Write(ctx context.Context, message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	written := make(chan error, 1)
	go func() {
		p.writing.Lock()
		defer p.writing.Unlock()
		err := ctx.Err() // a call that was given up while it queued must not run later
		if err == nil {
			if _, err = p.conn.Write(append(data, '\n')); err != nil {
				err = p.link.lose(p.postmortem())
			}
		}
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// postmortem stops a program that has closed a pipe, and says how it ended.
func (p *program) postmortem() error {
	_ = p.Close() // Wait has the same error
	exit, err := p.conn.Wait()
	if err != nil {
		return err
	}
	ending := "its process ended with " + cmp.Or(exit.Signal, fmt.Sprint("exit code ", exit.Code))
	if words := strings.TrimSpace(p.chatter.String()); words != "" {
		ending += " after printing: " + words
	}
	return errors.New(ending)
}

func (p *program) Close() error { return p.conn.Close() }

func (p *program) SessionID() string { return "" }
