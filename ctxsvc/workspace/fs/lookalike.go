package fs

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
)

// SuggestLookAlikes adds to the error of a call on a missing path what the caller may have meant.
// It names only what the policy lets the caller read.
func SuggestLookAlikes(ctx context.Context, files FS, policy sandbox.Policy,
	cwd string, target Target, err error) error {
	const most = 3
	l := lookAlikes{files, policy}
	if !policy.CanRead(target.Key) || !policy.CanRead(target.Path) || !l.missing(ctx, target.Path) {
		return err
	}
	paths := l.beside(ctx, target.Path, sameName, sameStem, oneTypoApart)
	if len(paths) == 0 {
		paths = l.elsewhere(ctx, cwd, target.Path)
	}
	if len(paths) == 0 {
		return err
	}
	var quoted []string
	for _, path := range paths[:min(len(paths), most)] {
		quoted = append(quoted, quote(path))
	}
	choices := strings.Join(quoted, " or ")
	return fmt.Errorf("%w. Did you mean %s?", err, choices)
}

// likeness compares the skeletons of two names.
type likeness func(wanted, name string) bool

type lookAlikes struct {
	files  FS
	policy sandbox.Policy
}

func (l lookAlikes) missing(ctx context.Context, path string) bool {
	_, err := l.files.Stat(ctx, path)
	return errors.Is(err, NotFound)
}

// beside returns the paths in the same directory whose skeletons pass the first test that any passes.
func (l lookAlikes) beside(ctx context.Context, path string, tests ...likeness) (paths []string) {
	dir, wanted := filepath.Dir(path), skeleton(filepath.Base(path))
	if dir != path && l.missing(ctx, dir) {
		dirs := l.beside(ctx, dir, sameName, oneTypoApart)
		if len(dirs) == 0 {
			return nil
		}
		dir = dirs[0]
	}
	target, err := l.files.Resolve(ctx, "", dir)
	if err != nil {
		return nil
	}
	entries, _ := l.files.List(ctx, l.policy, target) // What cannot be listed suggests nothing.
	for _, alike := range tests {
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name)
			if alike(wanted, skeleton(entry.Name)) && l.readable(ctx, path) {
				paths = append(paths, path)
			}
		}
		if len(paths) > 0 {
			break
		}
	}
	return paths
}

func sameName(wanted, name string) bool { return wanted == name }

func sameStem(wanted, name string) bool { return stem(wanted) == stem(name) }

// oneTypoApart allows one letter that is missing, extra, wrong, or swapped with the next.
func oneTypoApart(wanted, name string) bool {
	const shortest = 3 // Below this length every name is like every other.
	if utf8.RuneCountInString(stem(wanted)) < shortest {
		return false
	}
	a, b := []rune(wanted), []rune(name)
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	swapped := len(a) == 2 && len(b) == 2 && a[0] == b[1] && a[1] == b[0]
	return swapped || len(a) <= 1 && len(b) <= 1
}

func (l lookAlikes) readable(ctx context.Context, path string) bool {
	target, err := l.files.Resolve(ctx, "", path)
	return err == nil && l.policy.CanRead(target.Key) && l.policy.CanRead(path) && !l.missing(ctx, path)
}

// elsewhere returns what has the same name below cwd, first what shares most of the path's end.
func (l lookAlikes) elsewhere(ctx context.Context, cwd, path string) (paths []string) {
	root, err := l.files.Resolve(ctx, "", cwd)
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	name := filepath.Base(path)
	escaped := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "{", `\{`, "}", `\}`).Replace(name)
	query := Query{Root: root, Label: root.Path, Glob: "**/" + escaped + "{,/*}", MaxBytes: 1 << 20}
	found, _ := l.files.Glob(ctx, l.policy, query) // A search that was cut short has still found something.
	for _, file := range found.Items {
		if filepath.Base(file) != name {
			file = filepath.Dir(file)
		}
		paths = append(paths, file)
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	slices.SortStableFunc(paths, func(a, b string) int { return sharedEnd(b, path) - sharedEnd(a, path) })
	return paths
}

func sharedEnd(a, b string) (n int) {
	for n < len(a) && n < len(b) && a[len(a)-1-n] == b[len(b)-1-n] {
		n++
	}
	return n
}

// skeleton is the same for names that differ in case, Unicode form, spaces, or kind of quote or dash.
func skeleton(name string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r), unicode.In(r, unicode.Cf, unicode.Mn, unicode.Dash, unicode.Quotation_Mark), r == '_':
			return -1
		default:
			return unicode.ToLower(r)
		}
	}, norm.NFKD.String(name))
}

func stem(name string) string {
	if extension := filepath.Ext(name); extension != name {
		return strings.TrimSuffix(name, extension)
	}
	return name
}

// quote spells out, as JSON would, the characters that cannot be told by sight, so that they can be typed.
func quote(path string) string {
	var out strings.Builder
	for _, r := range path {
		switch {
		case r == '"', r == '\\':
			out.WriteString(`\` + string(r))
		case r <= 0xffff && (!unicode.IsPrint(r) || unicode.Is(unicode.Diacritic, r) && unicode.Is(unicode.Mn, r)):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return `"` + out.String() + `"`
}
