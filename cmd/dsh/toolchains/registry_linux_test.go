package toolchains

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// files maps paths to contents.
type files map[string]string

// with returns the files with each old text replaced by the new one after it.
func (f files) with(oldNew ...string) files {
	replacer, replaced := strings.NewReplacer(oldNew...), files{}
	for name, content := range f {
		replaced[replacer.Replace(name)] = replacer.Replace(content)
	}
	return replaced
}

func (f files) zip(t *testing.T) string {
	var archive bytes.Buffer
	writer := zip.NewWriter(&archive)
	for name, content := range f {
		file, err := writer.Create(name)
		require.NoError(t, err)
		_, err = io.WriteString(file, content)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	return archive.String()
}

func (f files) tarball(t *testing.T) string {
	var archive bytes.Buffer
	compressor := gzip.NewWriter(&archive)
	writer := tar.NewWriter(compressor)
	for name, content := range f {
		require.NoError(t, writer.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))}))
		_, err := io.WriteString(writer, content)
		require.NoError(t, err)
	}
	require.NoError(t, writer.Close())
	require.NoError(t, compressor.Close())
	return archive.String()
}

// registry serves one version of one dependency at a time.
type registry struct {
	url string

	mu        sync.Mutex
	published files
	requests  int
}

// startRegistry also serves the files in a directory, if one is named.
func startRegistry(t *testing.T, dir string) *registry {
	r, rest := new(registry), http.NotFoundHandler()
	if dir != "" {
		rest = http.FileServer(http.Dir(dir))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.requests++
		if content, ok := r.published[request.URL.Path]; ok {
			_, _ = io.WriteString(w, content)
			return
		}
		rest.ServeHTTP(w, request)
	}))
	t.Cleanup(server.Close)
	r.url = server.URL
	return r
}

func (r *registry) publish(published files) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.published, r.requests = published, 0
}

// wasAsked reports whether there was a request since the last publish.
func (r *registry) wasAsked() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.requests > 0
}
