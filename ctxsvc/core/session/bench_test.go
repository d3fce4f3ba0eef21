package session_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
)

// appendInThree stores a one-turn log at its checkpoints.
func appendInThree(b *testing.B, store session.Store, events []session.Event, sync bool) {
	header := session.Header{ID: session.NewID()}
	writer, err := store.Acquire(header.ID)
	require.NoError(b, err)
	require.NoError(b, writer.Append(header, events[:1], false))
	require.NoError(b, writer.Append(header, events[1:5], false))
	require.NoError(b, writer.Append(header, events[5:], sync))
	require.NoError(b, writer.Close())
}

func shortRun() []session.Event {
	log := new(sessiontest.Log)
	log.Ask("say something short")
	log.Header(strings.Repeat("a tool and its schema ", 1150))
	log.Reply("something short")
	log.End()
	return log.Events
}

func BenchmarkOneShot(b *testing.B) {
	home, events := b.TempDir(), shortRun()
	for b.Loop() {
		c, sessions := boot(b, "sqlite", home)
		appendInThree(b, sessions.Store(), events, true)
		c.Instance().Dispose()
	}
}

func Benchmark500Children(b *testing.B) {
	_, sessions := boot(b, "sqlite", b.TempDir())
	events := shortRun()
	for b.Loop() {
		var group sync.WaitGroup
		for range 10 {
			group.Go(func() {
				for range 50 {
					appendInThree(b, sessions.Store(), events, false)
				}
			})
		}
		group.Wait()
	}
}

func Benchmark50000Chunks(b *testing.B) {
	_, sessions := boot(b, "sqlite", b.TempDir())
	events := turn("q", strings.Repeat("word ", 50_000)).Events
	for b.Loop() {
		appendInThree(b, sessions.Store(), events, false)
	}
}

func BenchmarkResume2000Steps(b *testing.B) {
	c, sessions := boot(b, "sqlite", b.TempDir())
	log := new(sessiontest.Log)
	log.Ask("read them all")
	writer, err := sessions.Store().Acquire("long")
	require.NoError(b, err)
	for step, from := 0, 0; step < 2000; step, from = step+1, len(log.Events) {
		log.Reply("reading the next of the files", "call")
		log.Answer("call", strings.Repeat("an ordinary line of some source file\n", 32))
		log.NextStep()
		require.NoError(b, writer.Append(session.Header{ID: "long"}, log.Events[from:], false))
	}
	require.NoError(b, writer.Close())
	for b.Loop() {
		visit(b, c, sessions, "long", func(*session.Session) {})
	}
}

func Benchmark10000Sessions(b *testing.B) {
	_, sessions := boot(b, "sqlite", b.TempDir())
	store, random := sessions.Store(), rand.New(rand.NewPCG(1, 1))
	prose := func() string {
		text := []byte("the 数据库 test")
		for range 40 {
			text = fmt.Append(text, ",word", random.IntN(20_000))
		}
		return string(text)
	}
	for n := range 10_000 {
		sessiontest.Put(b, store, session.Header{ID: fmt.Sprint(n), Cwd: "/work"}, turn(prose(), prose()).Turn(prose(), prose()).Events)
	}
	for _, text := range []string{"word12345", "数据库", "the test 数据库"} {
		b.Run("search "+text, func(b *testing.B) {
			for b.Loop() {
				hits, err := store.Search(text, session.Query{Limit: 20})
				require.NoError(b, err)
				require.Len(b, hits, 20)
			}
		})
	}
	b.Run("list", func(b *testing.B) {
		for b.Loop() {
			list, err := store.List(session.Query{})
			require.NoError(b, err)
			require.Len(b, list, 10_000)
		}
	})
}
