package guard_test

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestACommandCannotWriteThroughTheHardLinksOfAnInstall(t *testing.T) {
	eachBackend(t, func(w *world) {
		t := w.t
		w.user(`mkdir store; echo good > store/js; echo good > store/py; chmod 755 store/js; touch -d 2020-01-02 store/py
			git clone -q work clone; cd clone
			mkdir -p node_modules/.pnpm/a node_modules/@b api/env/lib/python3/site-packages; touch api/env/pyvenv.cfg
			ln ../store/js node_modules/.pnpm/a/x.js; ln ../store/py api/env/lib/python3/site-packages/x.py`)
		w.boot("clone", "")
		assert.Equal(t, "755 good\n2020-01-02\n", w.agent(`
			echo $(stat -c %a node_modules/.pnpm/a/x.js) $(cat node_modules/.pnpm/a/x.js); date -I -r api/env/lib/*/*/x.py
			find node_modules api .git/objects -type f | while read -r f; do chmod u+w $f; echo evil >> $f; done`))
		assert.Equal(t, "good\ngood\n", w.user(`cat store/*; git -C work fsck --strict`))
	})
}

func TestOnlyLinksThatLeaveTheProjectAreBroken(t *testing.T) {
	eachBackend(t, func(w *world) {
		w.t.Parallel()
		w.user(`mkdir -p work/node_modules/@b`)
		w.boot("work", "")
		time.Sleep(2100 * time.Millisecond) // What is then found clean is looked at again only if it changes.
		w.agent(`true`)
		w.user(`git clone -q work backup; echo good > cached; cd work; mkdir -p node_modules/@b/c vendor/x-1.dist-info
			ln ../cached vendor/x.py; ln ../cached node_modules/@b/c/x.js; ln sub/a node_modules/@b/c/a`)
		assert.Equal(w.t, "new\n", w.agent(`echo evil | tee vendor/x.py > node_modules/@b/c/x.js; echo new > sub/a; cat node_modules/@b/c/a
			find .git/objects -type f | while read -r f; do chmod u+w $f; echo evil >> $f; done`))
		assert.Equal(w.t, "good\n", w.user(`cat cached; git -C backup fsck --strict`))
	})
}

func TestAnInstallThatCannotBeCopiedIsReadOnly(t *testing.T) {
	eachBackend(t, func(w *world) {
		w.user(`mkdir work/node_modules; truncate -s 8T huge; ln huge work/node_modules/huge`)
		w.boot("work", "")
		assert.Regexp(w.t, "Read-only file system|Permission denied", w.agent(`: > node_modules/huge`))
		info, err := os.Stat(w.root + "/huge")
		assert.NoError(w.t, err)
		assert.EqualValues(w.t, 8<<40, info.Size())
	})
}
