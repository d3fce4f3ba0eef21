package jsonl

import (
	"bytes"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/ctxsvc/core/session/logfile"
	"github.com/dsh-go/dsh/ctxsvc/core/session/sessiontest"
)

// What every store must do is tested in package session.

const packed = `{"type":"session","version":0,"id":"a","createdAt":1,"agentPreset":"x","delegationDepth":0}
{"type":"reasoning-chunks","seq0":0,"time0":10,"data":{"turn":1,"step":1,"index":0,"dt":[0,5],"texts":["让","me",""]}}
{"type":"tool-call-chunks","seq0":3,"time0":20,"data":{"turn":1,"step":1,"index":1,"dt":[1,1],"id":"c","name":"bash","args":["","{","}"]}}
{"type":"turn/end","seq":6,"time":30,"data":{"turn":1}}
`

func TestPackedRows(t *testing.T) {
	log, err := logfile.Decode("log", strings.NewReader(packed))
	require.NoError(t, err)
	require.Len(t, log.Events, 7)
	assert.Equal(t, int64(15), log.Events[2].Time)
	assert.JSONEq(t, `{"turn":1,"step":1,"chunk":{"type":"tool-call-delta","index":1,"id":"c","name":"bash","argumentsDelta":"{"}}`, string(log.Events[4].Data))
	lines, err := logfile.AppendEvents(nil, log.Events, true)
	require.NoError(t, err)
	assert.Equal(t, strings.SplitN(packed, "\n", 2)[1], string(lines))
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want, err := logfile.Decode("log", strings.NewReader(packed))
	require.NoError(t, err)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(packed)
	require.NoError(t, err)
	for _, saved := range []string{"\ufeff" + packed, "\n" + strings.ReplaceAll(packed, "\n", "\r\n\r\n"), strings.TrimSpace(packed), wide} {
		got, err := logfile.Decode("log", strings.NewReader(saved))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	for input, want := range map[string]string{
		"":                         "log is empty",
		"hello":                    "does not start with a session header",
		`{"version":3,"id":["a"]}`: "newer dsh",
		strings.Replace(packed, `"seq0":3`, `"seq0":4`, 1): "damaged at event 3, line 3",
		strings.Replace(packed, `[0,5]`, `[0]`, 1):         "damaged at event 0, line 2",
	} {
		_, err := logfile.Decode("log", strings.NewReader(input))
		assert.ErrorContains(t, err, want)
	}
	_, err := logfile.DecodeBytes("log", New(Config{}).compress(nil, make([]byte, 1<<20)), 1<<19)
	assert.ErrorContains(t, err, "more than the limit")
}

// write stores a log a few events at a time, and returns its file.
func write(t *testing.T, compression string, events []session.Event) (store *Store, path string, data []byte) {
	store = New(Config{Root: t.TempDir(), Compression: compression, PackChunks: true})
	for batch := range slices.Chunk(events, 7) {
		sessiontest.Put(t, store, session.Header{ID: "a"}, batch)
	}
	path, err := store.locate("a")
	require.NoError(t, err)
	data, err = os.ReadFile(path)
	require.NoError(t, err)
	return store, path, data
}

func TestTornTailIsDroppedAndWrittenOver(t *testing.T) {
	events := new(sessiontest.Log).Turn("one", "a b c d").Turn("two", "e").Events
	for _, compression := range []string{"zstd", "none"} {
		store, path, data := write(t, compression, events)
		for size := 150; size < len(data); size++ {
			log, err := logfile.DecodeBytes("log", data[:size], math.MaxInt)
			require.NoError(t, err, "%s cut to %d", compression, size)
			require.Equal(t, events[:len(log.Events)], append([]session.Event{}, log.Events...))
		}
		for _, torn := range [][]byte{data[:len(data)-1], data[:len(data)-40], slices.Concat(data[:len(data)-40], make([]byte, 20)), slices.Concat(data, make([]byte, 99))} {
			require.NoError(t, os.WriteFile(path, torn, 0o600))
			_, kept, err := store.Read("a")
			require.NoError(t, err)
			more := append(slices.Clone(events), session.Event{Type: "x/y", Seq: len(events), Data: []byte("1")})
			sessiontest.Put(t, store, session.Header{ID: "a"}, more[len(kept):])
			_, got, err := store.Read("a")
			require.NoError(t, err)
			assert.Equal(t, more, got)
		}
	}
}

func TestFlippedBitIsNeverMisreadOrTakenForATornTail(t *testing.T) {
	events := new(sessiontest.Log).Turn("one", "a b c d").Turn("two", "e").Events
	store, path, data := write(t, "zstd", events)
	for at := range bytes.LastIndex(data, []byte("\x28\xb5\x2f\xfd")) {
		flipped := bytes.Clone(data)
		flipped[at] ^= 1 << (at % 8)
		log, err := logfile.DecodeBytes("log", flipped, math.MaxInt)
		if err == nil { // some bits of a frame mean nothing
			require.Equal(t, events, log.Events, "byte %d", at)
		}
		require.Equal(t, events[:len(log.Events)], append([]session.Event{}, log.Events...))
	}
	sessiontest.Put(t, store, session.Header{ID: "b"}, events)
	data[20] ^= 1
	require.NoError(t, os.WriteFile(path, data, 0o600))
	_, _, err := store.Read("a")
	require.ErrorIs(t, err, session.Corrupt)
	list, err := store.List(session.Query{})
	require.NoError(t, err)
	require.Len(t, list, 2)
	for _, summary := range list {
		assert.Equal(t, summary.Header.ID == "a", summary.Problem != "")
	}
}

func TestLayout(t *testing.T) {
	for cwd, want := range map[string]string{
		"": "_no-cwd", "/": "--root--", "/a//b c/": "--a-b~0020c---", `C:\-项目`: "--C--~9879~76EE--",
		"/" + strings.Repeat("x", 300): "--" + strings.Repeat("x", 251) + "--",
	} {
		assert.Equal(t, want, projectName(cwd))
	}
	assert.Equal(t, []string{"~002E~002E", "a.b~002F~D83D~DE42"}, []string{escape(".."), escape("a.b/🙂")})

	store, path, _ := write(t, "none", new(sessiontest.Log).Turn("q", "a").Events)
	assert.Equal(t, filepath.Join(store.config.Root, "_no-cwd/a/session.jsonl"), path)
	require.NoError(t, os.CopyFS(filepath.Join(store.config.Root, "--x--"), os.DirFS(filepath.Join(store.config.Root, "_no-cwd"))))
	_, _, err := store.Read("a")
	require.ErrorContains(t, err, "more than one log")
	require.NoError(t, os.Remove(path))
	_, _, err = store.Read("a")
	require.ErrorContains(t, err, "not where its header says")
}

func TestASmallFileCannotUnpackToAHugeLog(t *testing.T) {
	const limit, pieces = 1 << 20, 1000
	row := func(seq, n int) string {
		return fmt.Sprintf(`{"type":"text-chunks","seq0":%d,"data":{"dt":[%s0],"texts":[%s""]}}`+"\n", seq, strings.Repeat("0,", n-2), strings.Repeat(`"",`, n-1))
	}
	header := `{"type":"session","version":0,"id":"a"}` + "\n"
	var many strings.Builder
	for i := range 10 {
		many.WriteString(row(i*pieces, pieces))
	}
	for _, file := range []string{header + many.String(), header + row(0, 100*pieces)} {
		require.Less(t, len(file), limit)
		_, err := logfile.DecodeBytes("log", []byte(file), limit)
		assert.Regexp(t, `cannot read log: at line \d+ it unpacks to more than the limit`, err)
	}
}

func FuzzDecode(f *testing.F) {
	var export bytes.Buffer
	require.NoError(f, logfile.Encode(&export, session.Header{ID: "a"}, sessiontest.Random(2, 2).Events))
	f.Add([]byte(packed))
	f.Add(export.Bytes())
	f.Add(New(Config{}).compress(nil, []byte(packed)))
	f.Fuzz(func(t *testing.T, data []byte) {
		log, _ := logfile.DecodeBytes("log", data, 1<<20)
		good, _ := session.Verify(log.Header, log.Events)
		closing, err := session.Repair(log.Events[:good])
		require.NoError(t, err)
		log.Header.SeedLength, log.Header.DelegationDepth, log.Header.Version = 0, 0, session.FormatVersion
		repaired := slices.Concat(log.Events[:good], closing)
		_, err = session.Verify(log.Header, repaired)
		require.NoError(t, err, "what is good can always be repaired")
		for _, err := range session.Requests(log.Header, repaired) {
			require.NoError(t, err)
		}
	})
}
