package source

import (
	"archive/tar"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The lock file holds what String gives, so that must lead to the same source again.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"@team/x@^1.2", "npm:x@1 || 2", "github:team/x#v1&path:/plugins/x", "git@git.example:team/x.git", "file:x",
		"git+https://user:word@git.example/x#main", "https://files.example/x.wasm?a=b", "oci.example:5000/team/x:1.0",
	} {
		f.Add(seed)
	}
	cwd := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		spec, err := Parse(text, cwd)
		if err != nil || spec.Kind == Local {
			return
		}
		require.NotEqual(t, "-", spec.Address[:1])
		again, err := Parse(spec.String(), cwd)
		require.NoError(t, err)
		spec.Address = withoutPassword(spec.Address)
		require.Equal(t, spec, again)
		require.Equal(t, spec.Origin(), again.Origin())
	})
}

func FuzzRange(f *testing.F) {
	for _, seed := range []string{"^1.2", "~1.2.0", "1.x", ">= 1.2.3 < 2", "0.3 - 1.2", "^1.2.3-beta.0"} {
		f.Add(seed, "1.2.3")
	}
	f.Fuzz(func(t *testing.T, text, version string) {
		if parseRange(text).has(version) {
			require.True(t, parseRange("0.0.1 || "+text).has(version), "another choice takes nothing away")
		}
	})
}

func FuzzArchive(f *testing.F) {
	f.Add(archiveOf(tar.Header{Name: "p/a"}, tar.Header{Name: "p/b", Typeflag: tar.TypeSymlink, Linkname: "a"}))
	f.Add(archiveOf(tar.Header{Name: "p/../../x"}, tar.Header{Name: "p/b", Typeflag: tar.TypeLink, Linkname: "../y"}))
	packed, err := pack(map[string][]byte{"index.js": []byte("a")})
	require.NoError(f, err)
	f.Add(packed)
	f.Fuzz(func(t *testing.T, data []byte) {
		around := t.TempDir()
		scratch := filepath.Join(around, "scratch")
		require.NoError(t, os.Mkdir(scratch, 0o700))
		_, _ = (&Fetcher{Scratch: scratch}).unpackBytes(data) // A refusal must leave nothing outside either.
		require.NoError(t, filepath.WalkDir(around, func(path string, entry fs.DirEntry, err error) error {
			require.True(t, path == around || strings.HasPrefix(path, scratch), path)
			require.True(t, entry.IsDir() || entry.Type().IsRegular(), path)
			return err
		}))
	})
}

func FuzzNpmrc(f *testing.F) {
	f.Add("registry=https://a.example/ ; mine\n@team:registry = \"https://b.example\"\n//b.example/:_authToken=${TOKEN}\nca[]='x'\n")
	home := f.TempDir()
	read := func(t *testing.T, content string) (npmrc, error) {
		file, rc := filepath.Join(home, ".npmrc"), npmrc{}
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		return rc, rc.fillFrom(file, map[string]string{"TOKEN": "word"})
	}
	f.Fuzz(func(t *testing.T, content string) {
		clean, err := read(t, content)
		if err != nil || strings.ToValidUTF8(content, "") != content || strings.ContainsAny(content, "\x00\r\ufeff") {
			return
		}
		fromWindows, err := read(t, "\ufeff"+strings.ReplaceAll(content, "\n", "\r\n"))
		require.NoError(t, err)
		require.Equal(t, clean, fromWindows)
	})
}
