package remote

import (
	"bufio"
	"context"
	"encoding/gob"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

// abandonAfter is how long a cancelled call waits to hear how it ended.
const abandonAfter = 10 * time.Second

// peer is a machine, which connects if it must, or the one connection that a handle belongs to.
type peer interface {
	connect(ctx context.Context) (*connection, error)
}

// exchange is this end of a call.
type exchange struct {
	conn    *connection
	stream  *yamux.Stream
	decoder *gob.Decoder
	ctx     context.Context
	detach  func() bool
	// These get the call's output. Their errors are ignored, since the frames must be read to the end.
	stdout, stderr io.Writer
}

// call waits for the one reply. The agent may be nil.
func (m method[In, Out]) call(ctx context.Context, to peer, a *agent.Agent, in In) (Out, error) {
	x, out, err := m.open(ctx, to, a, in)
	if err == nil {
		x.close()
	}
	return out, err
}

// open waits for the first reply. Unless that is an error, the caller must close the exchange.
func (m method[In, Out]) open(ctx context.Context, to peer, a *agent.Agent, in In) (x *exchange, out Out, err error) {
	if x, err = m.send(ctx, to, a, in); err != nil {
		return nil, out, err
	}
	if err = x.await(&out); err != nil {
		x.close()
	}
	return x, out, err
}

// send waits for no reply. The caller must close the exchange.
func (m method[In, Out]) send(ctx context.Context, to peer, a *agent.Agent, in In) (*exchange, error) {
	return start(ctx, to, a, head{Method: string(m)}, in)
}

// ahead sends a call whose reply arrives before that of the next, and so costs no round trip.
func (m method[In, Out]) ahead(ctx context.Context, to peer, a *agent.Agent, in In) (wait func() (Out, error)) {
	x, err := start(ctx, to, a, head{Method: string(m), Ahead: true}, in)
	if err == nil {
		x.close()
	}
	return func() (out Out, _ error) {
		if err == nil {
			err = x.receive(&out)
		}
		return out, err
	}
}

// post is ahead for a reply that nobody wants.
func (m method[In, Out]) post(to peer, a *agent.Agent, in In) error {
	x, err := start(context.Background(), to, a, head{Method: string(m), Ahead: true}, in)
	if err == nil {
		x.close()
	}
	return err
}

// notify posts what matters only to one connection, which may be nil or lost.
func (m method[In, Out]) notify(conn *connection, in In) {
	if conn != nil {
		_ = m.post(conn, nil, in)
	}
}

func start(ctx context.Context, to peer, a *agent.Agent, h head, in any) (*exchange, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	conn, err := to.connect(ctx)
	if err != nil {
		return nil, err
	}
	if _, mayChangeFiles := to.(*machine); mayChangeFiles && !h.Ahead {
		h.Probe = conn.probes.watched()
	}
	h.Caller = conn.machine.describe(a)
	stream, err := conn.session.OpenStream()
	if err != nil {
		return nil, conn.lost()
	}
	buffer := bufio.NewWriterSize(stream, 16<<10)
	encoder := gob.NewEncoder(buffer)
	if encoder.Encode(h) != nil || encoder.Encode(in) != nil || buffer.Flush() != nil {
		return nil, conn.lost()
	}
	x := &exchange{conn: conn, stream: stream, decoder: gob.NewDecoder(stream), ctx: ctx}
	x.detach = context.AfterFunc(ctx, func() {
		_ = stream.SetReadDeadline(time.Now().Add(abandonAfter)) // It cannot fail.
		stream.Close()
	})
	return x, nil
}

func (m *machine) describe(a *agent.Agent) (c caller) {
	policies, _ := sandbox.PolicyKey.Get(m.c)
	if portable, ok := policies.(sandbox.Portable); ok {
		c.Choices = portable.Export(a)
	}
	for ; a != nil; a = a.Owner() {
		one := member{Header: a.Session().Header()}
		one.Header.Cwd = a.Cwd()
		if a.Owner() != nil {
			if own := world.Of(m.c, a).Copy; own != world.Of(m.c, a.Owner()).Copy {
				one.Copy = own
			}
		}
		c.Lineage = append(c.Lineage, one)
	}
	slices.Reverse(c.Lineage)
	return c
}

// lost gives the connection up, since it has broken or can no longer be understood.
func (conn *connection) lost() error {
	conn.session.Close()
	return Lost.Errorf("the connection to %s was lost. The call may have taken effect, and whatever ran there "+
		"has been stopped. The next call connects again", conn.machine.host)
}

// await is receive for a reply that had to be asked for.
func (x *exchange) await(out any) error {
	x.conn.machine.roundTrips.Add(1)
	return x.receive(out)
}

// receive passes output on until the next reply.
func (x *exchange) receive(out any) error {
	for {
		var f frame
		err := x.decoder.Decode(&f)
		if err == nil && f.Reply {
			err = x.decoder.Decode(out)
		}
		switch {
		case err != nil && x.ctx.Err() != nil:
			return context.Cause(x.ctx)
		case err != nil:
			return x.conn.lost()
		case !f.Reply:
			deliver(x.stdout, f.Stdout)
			deliver(x.stderr, f.Stderr)
			continue
		}
		x.conn.probes.replace(f.Survey)
		if f.Failure != nil && len(f.Failure.Codes) == 0 && x.ctx.Err() != nil {
			return context.Cause(x.ctx)
		}
		return f.Failure.err()
	}
}

func deliver(to io.Writer, data []byte) {
	if to != nil && len(data) > 0 {
		_, _ = to.Write(data)
	}
}

// finish ends the call's input, and waits for its last reply.
func (x *exchange) finish(out any) error {
	x.close()
	return x.await(out)
}

func (x *exchange) close() {
	x.detach()
	x.stream.Close()
}
