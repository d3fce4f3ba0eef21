package undo

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const reading = `ls -la src | head -20
cd api && git status --short; git log --oneline -5 2>&1
rg -n "func (\w+)" --glob '*.go' . 2>/dev/null | sort -rn | wc -l
sed -n '10,$p' 文件.go
find . -name "*.go" \( -newer a -o -empty \)
(cat "$(git rev-parse --show-toplevel)/go.mod" || echo none) >&2
git --no-pager -C api diff | sort | uniq -c
sed -n '/^func/,/^}/p; 1p' a
for f in *.go; do if [[ -f $f ]]; then wc -l "$f"; fi; done
diff <(tr a b < one) two`

const writing = `echo 1 > a
ls >> a
cat a >& b
cat <> a
{ ls; } &> out
ls; rm a
ls | tee a
echo $(touch a)
cat <(touch a)
echo "${X:-$(touch a)}"
PATH=. ls
X=1
./ls
$EDITOR a
ls() { rm a; }; ls
for f in *; do rm $f; done
uniq a b
tree -o out
sed -n '/a/w out/p' a
export X=1
sed -i s/a/b/ a
sed -n 1p -i a
sed -n '1w out' a
sed -n 1p $FLAGS a
find . -name '*.o' '-delete'
find . {-delete,-print}
find . \-exec rm {} +
sort -no a a
sort --output=a a
rg --pre ./script x
git diff --output=a
git stash
git -C other checkout .
echo 'unfinished`

func TestWhichCommandsOnlyRead(t *testing.T) {
	for script := range strings.Lines(reading) {
		assert.True(t, onlyReads(script), script)
	}
	for script := range strings.Lines(writing) {
		assert.False(t, onlyReads(script), script)
	}
	assert.False(t, onlyReads("cat <<E\n$(touch a)\nE"))
}

// No script passes once a write is put before it.
func FuzzOnlyReads(f *testing.F) {
	for script := range strings.Lines(reading + "\n" + writing) {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		onlyReads(script)
		assert.False(t, onlyReads("rm a\n"+script))
	})
}
