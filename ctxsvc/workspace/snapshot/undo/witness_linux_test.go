package undo_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/dshtest"
)

func newConfinedDesk(t *testing.T, backend string, files map[string]string) *desk {
	d := newDesk(t, "", files)
	d.options.Patch += "\n- {id: sandbox-local, config: {backend: " + backend + "}}"
	d.confine()
	d.restart()
	if _, err := dshtest.Service(d.Tree, sandbox.Key).(sandbox.Describer).Backend(); err != nil {
		t.Skipf("%s does not work here: %v", backend, err)
	}
	return d
}

func underEachBackend(t *testing.T, files map[string]string, test func(*testing.T, *desk)) {
	t.Parallel()
	for _, backend := range []string{"bubblewrap", "landlock"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			test(t, newConfinedDesk(t, backend, files))
		})
	}
}

// pause returns a part of a command, which waits while the person acts.
func (d *desk) pause(act func()) string {
	go func() {
		marker := filepath.Join(d.Cwd, "paused")
		for _, err := os.Stat(marker); err != nil && d.t.Context().Err() == nil; _, err = os.Stat(marker) {
			time.Sleep(2 * time.Millisecond)
		}
		act()
		assert.NoError(d.t, os.Remove(marker))
	}()
	return "touch paused; while [ -e paused ]; do sleep 0.01; done"
}

func TestWhatThePersonDoesDuringABriefCommandSurvives(t *testing.T) {
	underEachBackend(t, map[string]string{"a": "a", "notes": "notes", "old": "old"}, func(t *testing.T, d *desk) {
		d.do("bash cat notes; " + d.pause(func() {
			d.write("notes", "mine")
			d.write("new", "mine")
			assert.NoError(t, os.Remove(filepath.Join(d.Cwd, "old")))
		}) + "; echo 1 > a")
		assert.Contains(t, d.run("/undo"), "1. Left as they are:\n  new (may be your own edit)\n  notes (may")
		assert.Equal(t, []string{"a", "mine", "mine", ""}, []string{d.read("a"), d.read("notes"), d.read("new"), d.read("old")})
	})
}

func TestASaveThatTheSameCommandThenReplacesIsLeft(t *testing.T) {
	underEachBackend(t, map[string]string{"a": "a", "b": "b"}, func(t *testing.T, d *desk) {
		d.do("bash " + d.pause(func() {
			d.write("a", "mine")
			d.write("b", "mine")
		}) + "; sed -i s/e/E/ a; mv b c")
		assert.Contains(t, d.run("/undo"), "Files restored: 0.")
		assert.Equal(t, []string{"minE", "mine"}, []string{d.read("a"), d.read("c")})
	})
}

func TestAllThatALongCommandWritesIsTakenBack(t *testing.T) {
	files := map[string]string{"dir/moved": "1", "dir/sub/deep": "2", "gone/x": "3", "mode": "4", "target": "5", "cut": "6"}
	files["make.sh"] = `sleep 1.2
		(cd dir && sed -i s/1/one/ moved && mv sub "other name"); rm -r gone; chmod +x mode
		ln -s target link; echo 7 > link; ln -s . here; echo 8 > "$PWD/here/文件"; ln mode hard; truncate -s 0 cut
		mkdir -p staged/in; echo 9 > staged/in/file; mv staged placed
		sleep 1.2; echo built`
	underEachBackend(t, files, func(t *testing.T, d *desk) {
		before := d.files(d.Cwd)
		d.do("bash sh make.sh > output")
		require.Equal(t, "built\n", d.read("output"))
		assert.Contains(t, d.run("/undo"), "Files restored: 13. /redo")
		assert.Equal(t, before, d.files(d.Cwd))
	})
}

func TestWhatJobsAndTerminalsWriteIsTakenBack(t *testing.T) {
	underEachBackend(t, map[string]string{"a": "a", "b": "b"}, func(t *testing.T, d *desk) {
		before := d.files(d.Cwd)
		d.do("terminal")
		d.do("job sleep 1.2; echo 1 > a", "type sleep 1.2; echo 2 > b", "bash until [ $(cat a b | wc -c) = 4 ]; do sleep 0.05; done; sleep 1.2")
		dshtest.Eventually(t, func() bool { _, err := d.try("/undo"); return err == nil }, "the job ends")
		assert.Equal(t, before, d.files(d.Cwd))
	})
}

// BenchmarkWrites shows what it costs a command that its writes are seen.
func BenchmarkWrites(b *testing.B) {
	for _, disabled := range []bool{true, false} {
		b.Run(fmt.Sprint("seen=", !disabled), func(b *testing.B) {
			d := newDesk(b, "", map[string]string{".gitignore": "out\n"})
			d.options.Patch += fmt.Sprintf("\n- {id: undo, disabled: %t}", disabled)
			d.confine()
			d.restart()
			for b.Loop() {
				d.do("bash mkdir out; for i in {1..10000}; do echo > out/$i; done; rm -r out")
			}
		})
	}
}
