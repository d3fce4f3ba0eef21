package source

import (
	"archive/tar"
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestParseReadsBackWhatItWrites(t *testing.T) {
	for given, want := range map[string]string{
		"dsh-x":                                "npm:dsh-x",
		"@team/x@^1.2":                         "npm:@team/x@^1.2",
		"github:team/x#v1&path:/plugins/x":     "git+https://github.com/team/x.git#v1&path:plugins/x",
		"git@git.example:team/x.git":           "git@git.example:team/x.git",
		"https://token@git.example/x.git#main": "git+https://git.example/x.git#main",
		"https://files.example/x.wasm":         "https://files.example/x.wasm",
		"oci.example:5000/team/x:1.0":          "oci://oci.example:5000/team/x:1.0",
		"oci://oci.example/x":                  "oci://oci.example/x:latest",
	} {
		for _, text := range []string{given, want} {
			spec, err := Parse(text, t.TempDir())
			require.NoError(t, err, text)
			assert.Equal(t, want, spec.String())
		}
	}
	for _, bad := range []string{"", "-x", "./gone", "gone.wasm", "npm:../x", "github:a/b#--force", "github:a/b#path:../x", "git+ext://x"} {
		_, err := Parse(bad, t.TempDir())
		assert.Error(t, err, bad)
	}
}

func TestRangesAreNpms(t *testing.T) {
	versions := strings.Fields("0.0.3 0.2.3 0.3.0 1.0.0 1.2.3-beta.1 1.2.3 1.3.0 2.0.0-rc.1 2.0.0")
	for text, want := range map[string]string{
		"^1.2": "1.2.3 1.3.0", "^0.2.1": "0.2.3", "^0.0.3": "0.0.3", "~1.2.0": "1.2.3", "1.x": "1.0.0 1.2.3 1.3.0",
		">= 1.2.3 < 2": "1.2.3 1.3.0", "0.3 - 1.2": "0.3.0 1.0.0 1.2.3", "<0.1 || >1": "0.0.3 2.0.0",
		"^1.2.3-beta.0": "1.2.3-beta.1 1.2.3 1.3.0", "=v1.0.0": "1.0.0", "nonsense": "",
	} {
		var got []string
		for _, version := range versions {
			if parseRange(text).has(version) {
				got = append(got, version)
			}
		}
		assert.Equal(t, want, strings.Join(got, " "), text)
	}
}

func archiveOf(entries ...tar.Header) []byte {
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	for _, entry := range entries {
		_ = archive.WriteHeader(&entry) // One may claim content that it lacks.
	}
	_ = archive.Close()
	return data.Bytes()
}

func TestABadArchiveWritesNothing(t *testing.T) {
	for _, c := range []struct {
		entry tar.Header
		want  string
	}{
		{tar.Header{Name: "p/../../x"}, "leaves the archive"},
		{tar.Header{Name: filepath.Join(t.TempDir(), "x")}, "leaves the archive"},
		{tar.Header{Name: "p/x", Typeflag: tar.TypeSymlink, Linkname: "../../y"}, "leaves the archive"},
		{tar.Header{Name: "p/x", Typeflag: tar.TypeSymlink, Linkname: t.TempDir()}, "leaves the archive"},
		{tar.Header{Name: "p/x", Typeflag: tar.TypeLink, Linkname: "../y"}, "leaves the archive"},
		{tar.Header{Name: "p/x", Typeflag: tar.TypeFifo}, "neither a file nor a directory"},
		{tar.Header{Name: "p/x", Size: maxArchiveBytes + 1}, "more than the limit"},
	} {
		f := &Fetcher{Scratch: t.TempDir()}
		_, err := f.unpackBytes(archiveOf(tar.Header{Name: "p/fine"}, c.entry))
		require.ErrorContains(t, err, c.want, c.entry.Name)
		written, _ := os.ReadDir(f.Scratch)
		assert.Empty(t, written)
	}
}

func TestLinksThatLeadOutTogetherAreNotMade(t *testing.T) {
	dir, err := (&Fetcher{Scratch: t.TempDir()}).unpackBytes(archiveOf(
		tar.Header{Name: "p/file"},
		tar.Header{Name: "p/same", Typeflag: tar.TypeSymlink, Linkname: "file"},
		tar.Header{Name: "p/top", Typeflag: tar.TypeSymlink, Linkname: ".."},
		tar.Header{Name: "p/out", Typeflag: tar.TypeSymlink, Linkname: "top/.."},
	))
	require.NoError(t, err)
	names, _ := filepath.Glob(filepath.Join(dir, "*"))
	assert.Equal(t, []string{filepath.Join(dir, "file"), filepath.Join(dir, "same")}, names)
}

func TestAnOCILoginGoesOnlyToItsRegistry(t *testing.T) {
	const module = "\x00asm"
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		fmt.Fprint(w, module)
	}))
	defer store.Close()
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch user, password, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && user+":"+password == "test:password" && r.FormValue("scope") == "repository:x:pull":
			fmt.Fprint(w, `{"token": "pass"}`)
		case r.Header.Get("Authorization") != "Bearer pass":
			w.Header().Set("WWW-Authenticate", `Bearer realm="http://`+r.Host+`/token",service="test"`)
			w.WriteHeader(http.StatusUnauthorized)
		case strings.Contains(r.URL.Path, "/manifests/"):
			fmt.Fprintf(w, `{"layers": [{"digest": %q}]}`, digestOf([]byte(module)))
		default:
			http.Redirect(w, r, store.URL, http.StatusTemporaryRedirect)
		}
	}))
	defer registry.Close()
	host, dir := registry.Listener.Addr().String(), t.TempDir()
	f := &Fetcher{Scratch: t.TempDir(), Env: map[string]string{"DOCKER_CONFIG": dir}}
	spec := Spec{Kind: OCI, Address: host + "/x", Ref: "latest"}
	_, err := f.Fetch(t.Context(), spec, nil)
	require.ErrorContains(t, err, "docker login")

	config := fmt.Appendf(nil, `{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("test:password")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "config.json"), config, 0o600))
	got, err := f.Fetch(t.Context(), spec, nil)
	require.NoError(t, err)
	assert.Equal(t, integrityOf([]byte(module)), got.Integrity)
}
